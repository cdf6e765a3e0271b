// The folder in which `pick` makes its candidates. It lies beside the output, so that the winner is only
// renamed.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/io/file_lock.h"

namespace weigh {

class Workshop {
 public:
  // Takes the first of "NAME.weigh-pick", "NAME-2.weigh-pick" and so on in `parent` that no running job has,
  // and that holds nothing but candidates, none of which is among `inputs`.
  Workshop(const std::filesystem::path& parent, const std::string& name, std::span<const std::string> inputs);
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  // Leaves the folder only if it holds work for the same command to resume.
  ~Workshop();

  const std::filesystem::path& path() const { return path_; }
  void clear() const;

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

}  // namespace weigh
