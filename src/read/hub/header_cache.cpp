#include "read/hub/header_cache.h"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <functional>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

void put(std::string& out, std::uint64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put(std::string& out, std::string_view text) {
  put(out, text.size());
  out += text;
}

// Both stop at the end of `in`.
std::uint64_t take_number(std::string_view& in) {
  std::uint64_t number = 0;
  const std::size_t length = std::min(in.size(), sizeof number);
  std::memcpy(&number, in.data(), length);
  in.remove_prefix(length);
  return number;
}

std::string_view take_text(std::string_view& in) {
  const std::uint64_t length = take_number(in);
  const std::string_view text = in.substr(0, length);
  in.remove_prefix(text.size());
  return text;
}

}  // namespace

std::string cache_name(const HubAddress& address) {
  return address.kind + "--" + replace_all(address.repo, "/", "--");
}

HeaderCache::HeaderCache(const Url& endpoint, const HubAddress& address)
    : endpoint_(endpoint.origin + endpoint.path + ' '),
      folder_(cache_path(kHeaderCache) / cache_name(address)) {}

fs::path HeaderCache::file_of(const std::string& key) const { return folder_ / make_key({endpoint_, key}); }

std::optional<std::string> HeaderCache::load(const std::string& key) const {
  return read_entry(file_of(key));
}

void HeaderCache::store(const std::string& key, const std::string& value) const {
  std::error_code error;
  // The repository may be private.
  fs::create_directories(folder_, error);
  fs::permissions(folder_, fs::perms::owner_all, error);
  try {
    if (!error) write_entry(file_of(key), value);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is fetched again
  }
}

std::string HeaderCache::commit_of(const std::string& revision) const {
  return as_commit(load("revision " + revision).value_or(""));
}

void HeaderCache::keep_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) store("revision " + revision, commit);
}

Listing HeaderCache::listing(const std::string& commit) const {
  const std::optional<std::string> value = load("listing " + commit);
  if (!value) return std::nullopt;
  std::vector<FileEntry> files;
  for (std::string_view in = *value; !in.empty();)
    files.push_back({std::string(take_text(in)), take_number(in), std::string(take_text(in)),
                     std::string(take_text(in))});
  return files;
}

void HeaderCache::keep_listing(const std::string& commit, const std::vector<FileEntry>& files) const {
  std::string value;
  for (const FileEntry& file : files) {
    put(value, file.path);
    put(value, file.size);
    put(value, file.sha256);
    put(value, file.git_id);
  }
  if (load("listing " + commit) != value) store("listing " + commit, value);
}

void HeaderCache::forget_header(const std::string& commit, const std::string& path) const {
  std::error_code ignored;
  fs::remove(file_of(fmt::format("header {} {}", commit, path)), ignored);
}

std::optional<CachedHeader> HeaderCache::header(const std::string& commit, const std::string& path) const {
  const std::optional<std::string> value = load(fmt::format("header {} {}", commit, path));
  if (!value) return std::nullopt;
  CachedHeader header;
  std::string_view in = *value;
  if (!in.empty()) header.file_size = take_number(in);
  while (!in.empty()) {
    const std::uint64_t offset = take_number(in);
    header.pieces[offset] = take_text(in);
  }
  return header;
}

void HeaderCache::keep_header(const std::string& commit, const std::string& path,
                              const CachedHeader& header) const {
  std::string value;
  if (header.file_size) put(value, *header.file_size);
  for (const auto& [offset, bytes] : header.pieces) {
    put(value, offset);
    put(value, bytes);
  }
  store(fmt::format("header {} {}", commit, path), value);
}

}  // namespace weigh
