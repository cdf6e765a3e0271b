// Takes what the engine's last pass has summed at a site.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "read/formats/imatrix.h"
#include "run/runner/engine.h"
#include "write/rounding/correction.h"

namespace weigh {

class SiteSums {
 public:
  // `number` is the tap's place among those of the pass. The engine and the site must outlive it.
  SiteSums(Engine& engine, const InputSite& site, const engine::Tap& tap, std::size_t number = 0);

  float peak() const { return counts_.back(); }
  // Of all rows, or of those of each matrix in a stack.
  InputSums squares(bool of_stack) const;
  // These take one of the tap's matrices. They throw if the inputs were not finite.
  Hessian hessian(std::uint64_t matrix) const;
  Moments moments(std::uint64_t matrix, bool is_held_out) const;

 private:
  std::vector<float> take(engine::SumPart part, std::uint64_t matrix) const;
  void require_finite(double sum) const;

  Engine& engine_;
  const InputSite& site_;
  bool is_split_;
  std::size_t tap_;
  std::vector<float> counts_;
};

}  // namespace weigh
