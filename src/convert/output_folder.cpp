#include "convert/output_folder.h"

#include <fmt/format.h>

#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"
#include "formats/side_files.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "recipe/folder_output.h"

namespace weigh {

namespace fs = std::filesystem;

bool is_written_by_weigh(const fs::path& folder) {
  std::error_code ignored;
  const SourcePtr card = fs::is_directory(folder, ignored) ? open_local_file(folder / kCardName) : nullptr;
  return card && contains(read_head(*card, kKiB), kCardMark);
}

void require_free_for_folder(const fs::path& path, bool overwrite) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || (fs::is_directory(path, ignored) && fs::is_empty(path, ignored))) return;
  if (!is_written_by_weigh(path))
    fail("{} exists, and is no folder that weigh wrote. Name a new folder with -o.", path.string());
  if (!overwrite)
    fail("{} exists. Add --force to replace it with all that is in it, or choose another name with -o.",
         path.string());
}

// Every part puts the same card in the folder before anything else. So files without that card are another
// model's, and those that the plan does not name are another split's.
void claim_folder(const Output& output) {
  make_folder(output.folder);
  std::set<std::string> names;
  for (const TensorFile& shard : output.files) names.insert(shard.path);
  for (const auto& [name, source] : output.small_files) names.insert(*fs::path(name).begin());
  const std::vector<fs::path> present(fs::directory_iterator(output.folder), fs::directory_iterator{});
  const std::string card = read_text(*output.small_files.at(kCardName));
  const SourcePtr found = open_local_file(output.folder / kCardName);
  const bool is_claimed = found && read_head(*found, card.size() + 1) == card;
  for (const fs::path& path : present) {
    const std::string name = path.extension() == kPartialEnding ? path.stem() : path.filename();
    // Network file systems leave hidden files of their own.
    if (!name.starts_with('.') && !(is_claimed && names.contains(name)))
      fail(
          "{} is no part of this output. Give all parts the same revision and options, and a new folder with "
          "-o.",
          path.string());
  }
  if (is_claimed) return;
  const fs::path own = output.folder / fmt::format(".card-{}", std::random_device()());
  write_whole_file(own, card, /*overwrite=*/false);
  fs::rename(own, output.folder / kCardName);
}

}  // namespace weigh
