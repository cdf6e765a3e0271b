// Checks the files of a remote source against the Hub's hashes while one reading converts them.
//
// What the check has learnt is stored after the content of each output's first partial file, so that a
// resumed run neither fetches a shard again nor trusts bytes that were never checked.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/io/checked_file.h"
#include "base/io/output_file.h"
#include "write/convert/schedule.h"

namespace weigh {

bool has_hashes(const Model& model);

class SourceCheck {
 public:
  // `stretches` are in the source's order. A part of an output leaves files unchecked, with a warning, where
  // checking would add more than a quarter to its download.
  SourceCheck(const Model& model, std::span<const Stretch> stretches, bool is_part,
              std::vector<std::string>& warnings);

  // The room that it needs after an output's content.
  static std::uint64_t state_bytes(const Model& model);
  // Takes up what an earlier run stored at `offset` in the first of `files`, which are one output's. Progress
  // that it cannot answer for is given up.
  void attach(std::vector<OutputFile*> files, std::uint64_t offset);

  // For each of the model's files; null where none is checked.
  const std::vector<const CheckedFile*>& files() const { return files_; }

  // Call it before any file records progress up to `position`, before which all work is done.
  void save(std::uint64_t position);
  // Gives up all work from the first that read `damaged`.
  void rewind(const CheckedFile& damaged);

 private:
  struct Keeper {
    std::vector<OutputFile*> files;
    std::uint64_t offset;
  };

  void store_states();

  std::vector<const CheckedFile*> files_;
  std::vector<std::uint64_t> state_offsets_;  // these three are for each file too
  std::vector<std::uint64_t> stored_versions_;
  std::vector<std::uint64_t> first_positions_;
  std::vector<Keeper> keepers_;
};

}  // namespace weigh
