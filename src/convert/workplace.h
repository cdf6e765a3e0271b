// Where an output is written, and how it then takes its final name.
#pragma once

#include <filesystem>
#include <vector>

#include "io/output_file.h"
#include "recipe/output.h"

namespace weigh {

// A whole folder is written as "PATH.weigh-partial". A GGUF, and one machine's part of a folder, is written
// in place, where each file has that ending by itself.
class Workplace {
 public:
  // Throws if the output's names are taken, or its disk is too full. The output must outlive it.
  Workplace(const Output& output, bool overwrite);
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace();

  std::filesystem::path path_of(const TensorFile& file) const { return folder_ / file.path; }
  bool may_overwrite() const { return overwrite_ || is_staged(); }
  std::vector<PlannedFile> planned_files() const;

  // Once the files of tensors are committed, adds the small ones and puts the output in its place.
  void finish() const;

 private:
  bool is_staged() const { return !output_.folder.empty() && !output_.part; }
  SmallFiles small_files() const;

  const Output& output_;
  bool overwrite_;
  std::filesystem::path final_folder_;
  std::filesystem::path folder_;
};

}  // namespace weigh
