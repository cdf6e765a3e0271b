#include "base/cache/sealed_file.h"

#include <optional>

#include "base/cache/checksum.h"
#include "base/cache/store.h"
#include "base/core/sizes.h"
#include "base/core/units.h"
#include "base/io/local_file.h"

namespace weigh {
namespace {

std::filesystem::path seal_path(const std::filesystem::path& path) { return path.string() + ".checksum"; }

}  // namespace

std::string file_checksum(const std::filesystem::path& path, const Monitor& monitor) {
  std::error_code absent;
  const SourcePtr file = std::filesystem::is_regular_file(path, absent) ? open_local_file(path) : nullptr;
  if (!file) return {};
  const std::filesystem::path known =
      file->size() > kGiB
          ? cache_path(kResultCache) / make_key({std::filesystem::canonical(path).string(), file->version()})
          : "";
  if (std::optional<std::string> text = known.empty() ? std::nullopt : read_entry(known))
    return *std::move(text);
  Checksum checksum;
  checksum.add(*file, monitor.cancel);
  std::string text = checksum.hex();
  if (!known.empty()) write_entry(known, text);
  return text;
}

void seal_file(const std::filesystem::path& path, const Monitor& monitor) {
  write_entry(seal_path(path), file_checksum(path, monitor));
}

bool is_sealed(const std::filesystem::path& path, const Monitor& monitor) {
  const std::optional<std::string> seal = read_entry(seal_path(path));
  return seal && !seal->empty() && *seal == file_checksum(path, monitor);
}

}  // namespace weigh
