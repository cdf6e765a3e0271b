// What is summed over the tokens at one site, on the device that runs the model. For inputs Y and misses E,
// each with a row for a token, these are the Hessian Y'Y and the cross sum E'Y.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "channel.h"
#include "workspace.h"

namespace weigh::engine {

class Sums {
 public:
  struct Sizes {
    std::int64_t width = 0;
    std::int64_t outputs = 0;   // the width of the misses; zero for no cross sum
    std::int64_t matrices = 0;  // of a stack; zero if the site has none
  };

  Sums(const Workspace& workspace, const Tap& tap, const Sizes& sizes);

  // How many nodes the scheduler of add() must hold.
  std::size_t nodes() const;
  // `targets` has, for each row, the matrices of the stack that it goes to.
  void add(ggml_tensor* inputs, ggml_tensor* misses, std::span<const std::int32_t> targets,
           ggml_backend_sched* scheduler);
  void send(SumPart part, std::uint64_t matrix, const Channel& channel) const;

 private:
  struct Matrix {
    std::vector<ggml_tensor*> bands;  // of the Hessian's lower half: rows that end at the diagonal
    ggml_tensor* cross = nullptr;
  };
  class Adder;

  const Workspace& workspace_;
  Tap tap_;
  Sizes sizes_;
  std::int64_t band_rows_;
  Tensors tensors_;
  std::vector<Matrix> matrices_;
  ggml_tensor* squares_ = nullptr;  // of all rows, and then of those of each matrix
  std::vector<double> counts_;      // likewise
  float peak_ = 0;
};

}  // namespace weigh::engine
