#include "read/hub/header_cache.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <functional>

#include "base/cache/kinds.h"
#include "base/core/text.h"
#include "base/io/descriptor.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxEntryBytes = 2 * kMaxKeptBytes;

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

// Another standard library may hash differently, which only makes the cache cold.
std::uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

}  // namespace

std::string cache_name(const HubAddress& address) {
  return address.kind + "--" + replace_all(address.repo, "/", "--");
}

HeaderCache::HeaderCache(const Url& endpoint, const HubAddress& address)
    : endpoint_(endpoint.origin + endpoint.path + ' '),
      folder_(cache_path(kHeaderCache) / cache_name(address)) {}

fs::path HeaderCache::file_of(const std::string& key) const {
  return folder_ / fmt::format("{:016x}", hash_of(endpoint_ + key));
}

std::optional<std::string> HeaderCache::load(const std::string& key) const {
  const fs::path path = file_of(key);
  std::error_code error;
  const std::uint64_t size = fs::file_size(path, error);
  if (error || size > kMaxEntryBytes) return std::nullopt;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes(size, '\0');
  if (!file || read_fully(file.get(), 0, std::as_writable_bytes(std::span(bytes))) != 0) return std::nullopt;
  std::string_view rest = bytes;
  const std::uint64_t hash = take_number(rest);
  if (take_text(rest) != endpoint_ + key || hash_of(rest) != hash) return std::nullopt;
  bytes.erase(0, bytes.size() - rest.size());
  return bytes;
}

void HeaderCache::store(const std::string& key, const std::string& value) const {
  std::error_code error;
  // The repository may be private; mkstemp, too, makes files that only their owner reads.
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  std::string partial = folder_ / "partial-XXXXXX";
  const Descriptor file(::mkstemp(partial.data()));
  if (!file) return;
  std::string front;
  put(front, hash_of(value));
  put(front, endpoint_ + key);
  const bool written = write_fully(file.get(), 0, std::as_bytes(std::span(front))) == 0 &&
                       write_fully(file.get(), front.size(), std::as_bytes(std::span(value))) == 0;
  if (written) fs::rename(partial, file_of(key), error);
  if (!written || error) fs::remove(partial, error);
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
