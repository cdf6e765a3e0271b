#include "run/runner/remote_text.h"

#include "base/cache/sealed_file.h"
#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/units.h"
#include "base/io/checked_file.h"
#include "base/io/stream.h"
#include "read/dataset/dataset.h"
#include "read/hub/locate.h"
#include "run/engine/protocol.h"

namespace weigh {

bool is_text_address(std::string_view text) {
  return text.starts_with("hf://") || text.starts_with("https://") || text.starts_with("http://");
}

std::filesystem::path fetch_text(const std::string& address, const Monitor& monitor) {
  NetworkHooks hooks;
  hooks.on_wait = [&](const std::string& notice) { monitor.announce(Stage::kWaiting, notice); };
  hooks.cancelled = [&] { return monitor.cancel != nullptr && monitor.cancel->load(); };
  const Location location = locate(address, "", hooks);
  const FileRequest request{location.file, 64};
  const SourcePtr file = location.file.empty() ? nullptr : location.files->open({&request, 1}).front();
  if (!file) fail("{} is not a file. Name one, as in hf://datasets/OWNER/NAME/train.jsonl.", location.label);
  if (file->size() > kMaxStreamedBytes)
    fail("{} has {}, and a text is fetched only up to {}. Download it, and name the file.", file->name(),
         format_bytes(file->size()), format_binary_bytes(kMaxStreamedBytes));
  const std::filesystem::path folder =
      cache_path(kModelCache) /
      (make_key({location.label, location.revision, file->name(), file->version()}) + ".text");
  std::filesystem::path path = folder / std::filesystem::path(location.file).filename();
  const FileLock lock = lock_entry(folder, monitor);
  // An ETag may hide a size and a time, so it is trusted only where fetching again would take long.
  const bool is_versioned =
      !location.revision.empty() || (!file->version().empty() && file->size() > 64 * kMiB);
  if (is_versioned && is_sealed(path, monitor)) return path;
  const CheckedFile* checked = as_checkable(*file);
  if (checked != nullptr) checked->start_checking();
  EntryWriter copy(path, Lifetime::kScratch);
  stream_file(*file, 0, [&](std::uint64_t offset, std::span<const std::byte> bytes) {
    copy.append(engine::bytes_of_all(bytes));
    monitor.advance(Stage::kDownloading, offset + bytes.size(), file->size(), offset + bytes.size());
  });
  if (checked != nullptr) checked->finish_checking();
  copy.commit();
  if (is_versioned) seal_file(path, monitor);
  return path;
}

}  // namespace weigh
