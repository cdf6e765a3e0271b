// Where an output is written, and how it then takes its final name.
#pragma once

#include <filesystem>
#include <vector>

#include "base/io/output_file.h"
#include "plan/recipe/output.h"

namespace weigh {

// A whole folder is written as "PATH.weigh-partial", or in "PATH/.weigh-partial" if it exists, since it may
// be a mount point. A GGUF, and one machine's part of a folder, is written in place, where each file has that
// ending by itself.
class Workplace {
 public:
  // The output must outlive it.
  Workplace(const Output& output, bool overwrite);
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace();

  const Output& output() const { return output_; }
  std::filesystem::path path_of(const TensorFile& file) const { return folder_ / file.path; }
  std::filesystem::path final_path_of(const TensorFile& file) const { return output_.folder / file.path; }
  bool may_overwrite() const { return overwrite_ || is_staged(); }
  std::vector<PlannedFile> planned_files() const;
  // Where a note on this output may lie, whether or not the output has its name yet. The first can be
  // written.
  std::vector<std::filesystem::path> note_paths(const std::string& ending) const;

  // These throw if the output's names are taken. The first also makes the folder to work in.
  void claim() const;
  void require_free() const;

  // Writes a whole folder's small files, which then take their names with the rest.
  void stage_small_files() const;
  // Once the files of tensors are committed, puts the output in its place. After a kill, it does the rest.
  void finish() const;

 private:
  bool is_staged() const { return !output_.folder.empty() && !output_.part; }
  SmallFiles small_files() const;
  void write_small_files() const;

  const Output& output_;
  bool overwrite_;
  std::filesystem::path final_folder_;
  std::filesystem::path folder_;
};

}  // namespace weigh
