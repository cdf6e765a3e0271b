#include "write/convert/workplace.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/core/error.h"
#include "base/core/fingerprint.h"
#include "base/io/stream.h"
#include "plan/recipe/folder_output.h"
#include "write/convert/output_folder.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Of a run with other options.
void remove_leftovers(const Output& output, const fs::path& staging) {
  for (const fs::path& path :
       std::vector<fs::path>(fs::directory_iterator(staging), fs::directory_iterator())) {
    if (path.extension() != kPartialEnding ||
        std::ranges::count(output.files, path.stem().string(), &TensorFile::path) == 0)
      fs::remove_all(path);
  }
}

}  // namespace

Workplace::Workplace(const Output& output, bool overwrite)
    : output_(output), overwrite_(overwrite), folder_(output.folder) {
  if (!is_staged()) return;
  final_folder_ = fs::weakly_canonical(fs::absolute(output.folder));
  folder_ = partial_path_of(final_folder_);
  std::error_code ignored;
  if (fs::is_directory(final_folder_, ignored) && !fs::is_directory(folder_, ignored))
    folder_ = final_folder_ / kPartialEnding;
  // Whatever is in it will be removed.
  if (fs::is_symlink(folder_, ignored))
    fail("{} is a link, where weigh keeps unfinished work. Remove the link, or choose another name with -o.",
         folder_.string());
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

std::vector<fs::path> Workplace::note_paths(const std::string& ending) const {
  const fs::path subject = is_staged() ? final_folder_ : path_of(output_.own_files().front());
  // A name of its own might be too long.
  const std::string name =
      fmt::format(".{:016x}{}", extend_fingerprint(0, subject.filename().string()), ending);
  if (!is_staged()) return {subject.parent_path() / name};
  return {folder_.parent_path() / name, final_folder_.parent_path() / name};
}

void Workplace::claim() const {
  if (output_.part && !output_.folder.empty()) claim_folder(output_);
  require_free();
  if (is_staged()) make_folder(folder_);
}

void Workplace::require_free() const {
  if (!is_staged()) return require_room_for(planned_files(), overwrite_);
  require_free_for_folder(output_.folder, overwrite_);
  std::vector<std::string> names;
  for (const PlannedFile& file : planned_files()) names.push_back(file.path.lexically_relative(folder_));
  require_none_in_the_way(output_.folder, names);
}

void Workplace::write_small_files() const {
  for (const auto& [name, source] : small_files()) {
    if (!folder_.empty()) make_folder((folder_ / name).parent_path());
    copy_into_file(*source, folder_ / name, /*overwrite=*/true);
  }
}

void Workplace::stage_small_files() const {
  if (!is_staged()) return;
  remove_leftovers(output_, folder_);
  write_small_files();
}

void Workplace::finish() const {
  if (is_staged()) return move_output_folder(folder_, final_folder_);
  write_small_files();
}

}  // namespace weigh
