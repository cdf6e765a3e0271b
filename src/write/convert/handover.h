// The last moments of a run, in which its files take their names one after another.
//
// A hidden note marks them. It holds "weigh-done 1", the run's fingerprint, and the inode of each file of
// tensors, one a line. A run with that fingerprint which finds all those files does not convert again, and
// only names the rest.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "write/convert/workplace.h"

namespace weigh {

// Whether `path`, or the folder that it is in, holds such a note, so that taken names may be a run's own.
bool has_handover_near(const std::filesystem::path& path);
// The same for a partial file or folder of such a name.
bool has_unfinished_work_near(const std::filesystem::path& path);

class Handover {
 public:
  // A run without a fingerprint cannot be recognised, and leaves no note. The workplaces must outlive it.
  Handover(const std::deque<Workplace>& workplaces, std::optional<std::uint64_t> fingerprint)
      : workplaces_(workplaces), fingerprint_(fingerprint) {}

  // Once every file is whole, and before the first takes its name.
  void begin() const;
  bool was_interrupted() const;
  // Commits the files of tensors that a killed run had not.
  void commit_the_rest() const;
  void end() const;

 private:
  std::string note() const;

  const std::deque<Workplace>& workplaces_;
  std::optional<std::uint64_t> fingerprint_;
};

}  // namespace weigh
