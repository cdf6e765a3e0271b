#include "write/convert/own_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/local_file.h"
#include "base/io/stream.h"
#include "read/formats/side_files.h"
#include "read/formats/weight_sets.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

bool is_name_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Even if the rest is damaged or cut short. A text's length comes before it.
bool has_weighs_key(const fs::path& path) try {
  constexpr std::string_view kKey("\x0c\0\0\0\0\0\0\0weigh.recipe", 20);
  const SourcePtr file = open_local_file(path);
  return file && read_head(*file, 4) == "GGUF" && contains(read_head(*file, 32 * kMiB), kKey);
} catch (const Error&) {
  return false;
}

}  // namespace

bool is_gguf_of_weigh(const fs::path& path) {
  const std::optional<PartName> part = parse_part_name(path.string());
  return has_weighs_key(part ? fmt::format("{}00001-of-{}{}", part->prefix, part->count, part->suffix)
                             : path.string());
}

void require_free_or_own_gguf(const fs::path& path) {
  if (is_name_taken(path) && !is_gguf_of_weigh(path))
    fail(
        "{} was not written by weigh, so --force does not replace it. Move it, or choose another name with "
        "-o.",
        path.string());
}

fs::path keep_earlier(const fs::path& path) {
  fs::path kept;
  for (int number = 1; kept.empty() || is_name_taken(kept); ++number)
    kept = fs::path(path).replace_extension(fmt::format(
        ".earlier{}{}", number == 1 ? "" : fmt::format("-{}", number), path.extension().string()));
  if (const SourcePtr file = open_local_file(path)) copy_into_file(*file, kept, /*overwrite=*/false);
  return kept;
}

void keep_earlier_modelfile(const fs::path& path, std::string_view text, std::vector<std::string>& warnings) {
  const SourcePtr file = open_local_file(path);
  if (!file) return;
  const std::string earlier = read_head(*file, kMaxSideFileBytes);
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::set<std::string_view> kept(lines.begin(), lines.end());
  const auto is_kept = [&](std::string_view line) {
    return kept.contains(line) || line.starts_with("PARAMETER num_ctx ");
  };
  if (!std::ranges::all_of(split(earlier, '\n'), is_kept))
    warnings.push_back(fmt::format("{} had other lines, and is kept as {}. Copy over what you had added.",
                                   path.string(), keep_earlier(path).string()));
}

}  // namespace weigh
