#include "convert/workplace.h"

#include <algorithm>
#include <span>

#include "convert/output_folder.h"
#include "io/stream.h"
#include "recipe/folder_output.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Of a run with other options.
void remove_leftovers(const Output& output, const fs::path& staging) {
  for (const fs::path& path :
       std::vector<fs::path>(fs::directory_iterator(staging), fs::directory_iterator())) {
    if (std::ranges::count(output.files, path.filename().string(), &TensorFile::path) == 0)
      fs::remove_all(path);
  }
}

}  // namespace

Workplace::Workplace(const Output& output, bool overwrite)
    : output_(output), overwrite_(overwrite), folder_(output.folder) {
  if (is_staged()) {
    require_free_for_folder(output.folder, overwrite);
    final_folder_ = fs::weakly_canonical(fs::absolute(output.folder));
    folder_ = final_folder_.string() + kPartialEnding;
    make_folder(folder_);
    return;
  }
  if (!output.folder.empty()) claim_folder(output);
  require_room_for(planned_files(), overwrite);
}

Workplace::~Workplace() {
  std::error_code ignored;  // it holds work to resume, or has been renamed
  if (is_staged()) fs::remove(folder_, ignored);
}

SmallFiles Workplace::small_files() const {
  SmallFiles files = output_.owns_small_files() ? output_.small_files : SmallFiles();
  if (output_.part) files.erase(kCardName);  // claim_folder has written it
  return files;
}

std::vector<PlannedFile> Workplace::planned_files() const {
  std::vector<PlannedFile> files;
  for (const TensorFile& file : output_.own_files()) files.push_back({path_of(file), file.bytes});
  for (const auto& [name, source] : small_files()) files.push_back({folder_ / name, source->size()});
  return files;
}

void Workplace::finish() const {
  if (is_staged()) remove_leftovers(output_, folder_);
  for (const auto& [name, source] : small_files()) {
    if (!folder_.empty()) make_folder((folder_ / name).parent_path());
    copy_into_file(*source, folder_ / name, may_overwrite());
  }
  if (!is_staged()) return;
  require_free_for_folder(final_folder_, overwrite_);
  fs::remove_all(final_folder_);
  fs::rename(folder_, final_folder_);
}

}  // namespace weigh
