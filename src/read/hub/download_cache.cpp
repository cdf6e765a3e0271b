#include "read/hub/download_cache.h"

#include <optional>

#include "base/core/error.h"
#include "base/core/fingerprint.h"
#include "base/core/listed_hash.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/io/checked_file.h"
#include "base/io/output_file.h"
#include "base/io/stream.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Gives the hash of what is now at `path`. The bytes of an earlier run are hashed from the disk.
std::string download(const ByteSource& source, const fs::path& path, const std::string& expected,
                     const OnBytes& on_bytes) {
  constexpr std::uint64_t kSaveBytes = 64 * kMiB;
  // Without a hash, nothing would tell that the earlier bytes are whole, or of the same file.
  OutputFile file(path, source.size(), /*overwrite=*/true,
                  expected.empty() ? std::nullopt : std::optional(extend_fingerprint(0, expected)));
  ListedHash hash(expected, source.size());
  std::uint64_t done = 0;
  for (std::vector<std::byte> bytes; done < file.progress(); done += bytes.size()) {
    bytes.resize(std::min(file.progress() - done, 8 * kMiB));
    file.read(done, bytes);
    hash.add(bytes);
    on_bytes(bytes.size());
  }
  try {
    stream_file(source, done, [&](std::uint64_t offset, std::span<const std::byte> bytes) {
      file.write(offset, bytes);
      hash.add(bytes);
      done = offset + bytes.size();
      if (done >= file.progress() + kSaveBytes) file.save_progress(done);
      on_bytes(bytes.size());
    });
  } catch (const Error&) {
    file.save_progress(done);
    throw;
  }
  file.commit();
  return hash.hex();
}

}  // namespace

void DownloadCache::keep(const ByteSource& source, const std::string& path, const OnBytes& on_bytes) const {
  const fs::path link = folder / "snapshots" / commit / path;
  make_folder(folder / "blobs");
  make_folder(link.parent_path());
  const fs::path arriving =
      folder / "blobs" / fmt::format("{:016x}.incomplete", extend_fingerprint(0, commit + path));
  const CheckedFile* checked = as_checkable(source);
  // A file without a listed hash goes by the name that git gives it.
  const std::string expected = checked != nullptr ? checked->hash() : "";
  const ByteSource& remote = checked != nullptr ? checked->unchecked() : source;
  std::string name = download(remote, arriving, expected, on_bytes);
  if (checked != nullptr && name != expected) name = download(remote, arriving, expected, on_bytes);
  if (checked != nullptr && name != expected) {
    fs::remove(arriving);
    fail("{}", describe_damage(source.name(), expected));
  }
  const fs::path blob = folder / "blobs" / name;
  fs::rename(arriving, blob);
  fs::remove(link);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
}

void DownloadCache::name_commit(const std::string& revision) const {
  if (revision == commit || contains(revision, "..") || revision.starts_with('/')) return;
  const fs::path path = folder / "refs" / revision;
  make_folder(path.parent_path());
  write_whole_file(path, commit, /*overwrite=*/true);
}

}  // namespace weigh
