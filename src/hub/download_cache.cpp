#include "hub/download_cache.h"

#include "core/digest.h"
#include "core/error.h"
#include "core/fingerprint.h"
#include "core/sizes.h"
#include "core/text.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "io/stream.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

void download(const ByteSource& source, const fs::path& path, Digest& digest, const OnBytes& on_bytes) {
  constexpr std::uint64_t kSaveBytes = 64 * kMiB;
  OutputFile file(path, source.size(), /*overwrite=*/true, /*fingerprint=*/source.size());
  std::uint64_t done = file.progress();
  try {
    stream_file(source, done, [&](std::uint64_t offset, std::span<const std::byte> bytes) {
      file.write(offset, bytes);
      done = offset + bytes.size();
      if (done >= file.progress() + kSaveBytes) file.save_progress(done);
      on_bytes(bytes.size());
    });
  } catch (const Error&) {
    file.save_progress(done);
    throw;
  }
  file.commit();
  stream_file(*open_local_file(path), 0,
              [&](std::uint64_t, std::span<const std::byte> bytes) { digest.add(bytes); });
}

}  // namespace

void DownloadCache::keep(const ByteSource& source, const std::string& path, const std::string& sha256,
                         const OnBytes& on_bytes) const {
  const fs::path link = folder / "snapshots" / commit / path;
  make_folder(folder / "blobs");
  make_folder(link.parent_path());
  // A file without a SHA-256 goes by the name that git gives it.
  Digest digest(sha256.empty() ? "SHA1" : "SHA256");
  if (sha256.empty()) digest.add(fmt::format("blob {}{}", source.size(), '\0'));
  const fs::path arriving =
      folder / "blobs" / fmt::format("{:016x}.incomplete", extend_fingerprint(0, commit + path));
  download(source, arriving, digest, on_bytes);
  const fs::path blob = folder / "blobs" / digest.hex();
  if (!sha256.empty() && blob.filename() != sha256) {
    fs::remove(arriving);
    fail("{} arrived with another SHA-256 than the Hub lists. Try again, or use another mirror.",
         source.name());
  }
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
