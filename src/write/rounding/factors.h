// The factors that calibration has stored: a file for each weight, with one Factor for all of its matrices
// or one for each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/io/byte_source.h"
#include "write/rounding/covariance.h"

namespace weigh {

std::filesystem::path factor_path(const std::filesystem::path& folder, std::string_view weight);

enum class ColumnList : std::uint8_t { kCosts, kEnergies };

// Safe to use concurrently. Both give nothing for a weight that has no file.
class Factors {
 public:
  // An empty `folder` has none.
  explicit Factors(std::filesystem::path folder);

  bool is_empty() const { return folder_.empty(); }
  std::vector<float> by_column(ColumnList list, std::string_view weight, std::size_t width,
                               std::uint64_t matrix) const;
  // Threads that work on the same matrix share one copy.
  std::shared_ptr<const Factor> factor(std::string_view weight, std::size_t width,
                                       std::uint64_t matrix) const;

 private:
  std::pair<SourcePtr, std::uint64_t> find(std::string_view weight, std::size_t width,
                                           std::uint64_t matrix) const;

  std::filesystem::path folder_;
  int threads_;  // of the job that opened them
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, std::uint64_t>, std::weak_ptr<const Factor>> in_use_;
  mutable std::shared_ptr<const Factor> latest_;
};

}  // namespace weigh
