// Sums up what the weights of one slice are multiplied by, and stores the factors of their covariances.
// Covariances that the memory does not hold wait for another pass over the text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "read/formats/imatrix.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/kept_sums.h"
#include "run/runner/engine.h"
#include "write/rounding/covariance.h"

namespace weigh {

// Whether each of that many experts is reached by enough of the tokens for a covariance of its own.
bool fills_covariances(const Architecture& architecture, std::uint64_t tokens, std::uint64_t width);

// For the covariances of one pass. Factoring takes as much again.
std::uint64_t covariance_limit(const CalibrationOptions& options);

class Collector {
 public:
  // The engine has the slice loaded.
  Collector(Engine& engine, const Calibration& calibration, const Architecture& architecture,
            const CalibrationOptions& options);

  void add(const std::string& weight, const WeightInputs& inputs);
  // Returns the weights that the next pass must observe.
  std::vector<std::string> finish_pass(const Monitor& monitor);

  const InputStatistics& statistics() const { return statistics_; }

 private:
  struct GpuSum {
    std::uint64_t number;
    std::uint64_t width;
    std::uint64_t rows = 0;
  };

  void add_squares(const std::string& weight, const WeightInputs& inputs);
  void decide(const std::string& weight, const WeightInputs& inputs);
  void store(const std::string& weight, std::span<const Covariance> covariances,
             const Monitor& monitor) const;

  Engine& engine_;
  std::filesystem::path folder_;
  const Architecture& architecture_;
  std::uint64_t tokens_;
  bool with_factors_;
  std::uint64_t memory_bytes_;
  std::uint64_t used_bytes_ = 0;
  std::uint64_t used_gpu_bytes_ = 0;
  bool is_first_pass_ = true;
  std::string first_user_;  // of the latest rows
  std::set<std::string> decided_;
  std::vector<std::string> waiting_;
  InputStatistics statistics_;
  std::map<std::string, std::vector<Covariance>> covariances_;
  std::map<std::string, GpuSum> gpu_sums_;
};

}  // namespace weigh
