#include "write/convert/handover.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/io/local_file.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

const std::string kNoteEnding = std::string(".done") + kPartialEnding;

bool has_name_near(const fs::path& path, std::string_view start, std::string_view ending) {
  for (const fs::path& folder : {fs::absolute(path).parent_path(), path}) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      const std::string name = entry.path().filename();
      if (name.ends_with(ending) && (folder == path || name.starts_with(start))) return true;
    }
  }
  return false;
}

// Of the file under the earliest of its names that it still has; zero if it is gone.
std::uint64_t inode_of(const Workplace& workplace, const TensorFile& file) {
  for (const fs::path& path :
       {partial_path_of(workplace.path_of(file)), workplace.path_of(file), workplace.final_path_of(file)}) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0)
      return std::cmp_less(status.st_size, file.bytes) ? 0 : status.st_ino;
  }
  return 0;
}

}  // namespace

bool has_handover_near(const fs::path& path) { return has_name_near(path, ".", kNoteEnding); }

bool has_unfinished_work_near(const fs::path& path) {
  // The last word of a name may not be known yet.
  const std::string stem = path.stem();
  return has_name_near(path, stem.substr(0, stem.rfind('-')), kPartialEnding);
}

std::string Handover::note() const {
  std::string text = fmt::format("weigh-done 1\n{}\n", fingerprint_.value_or(0));
  for (const Workplace& workplace : workplaces_) {
    for (const TensorFile& file : workplace.output().own_files())
      text += fmt::format("{}\n", inode_of(workplace, file));
  }
  return text;
}

void Handover::begin() const {
  if (fingerprint_)
    write_whole_file(workplaces_.front().note_paths(kNoteEnding).front(), note(), /*overwrite=*/true);
}

bool Handover::was_interrupted() const {
  return std::ranges::any_of(workplaces_.front().note_paths(kNoteEnding), [&](const fs::path& path) {
    const SourcePtr file = open_local_file(path);
    return fingerprint_ && file && read_head(*file, kMaxSideFileBytes) == note();
  });
}

void Handover::commit_the_rest() const {
  for (const Workplace& workplace : workplaces_) {
    for (const TensorFile& file : workplace.output().own_files()) {
      if (fs::exists(partial_path_of(workplace.path_of(file))))
        commit_partial(workplace.path_of(file), file.bytes);
    }
  }
}

void Handover::end() const {
  std::error_code ignored;
  for (const fs::path& path : workplaces_.front().note_paths(kNoteEnding)) fs::remove(path, ignored);
}

}  // namespace weigh
