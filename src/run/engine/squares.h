// Sums the products X'X of a weight's inputs on the GPU. Failures throw a std::runtime_error.
#pragma once

#include <ggml-cpp.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "channel.h"

namespace weigh::engine {

class Squares {
 public:
  // To the sum of that number, which starts as zero.
  void add(std::uint64_t number, std::span<const float> rows, std::int64_t width);
  // Sends each row up to the diagonal, and frees the sum.
  void send(std::uint64_t number, const Channel& channel);

 private:
  // The lower half, as bands of rows that each end at the diagonal.
  struct Sum {
    ggml_context_ptr context;
    ggml_backend_buffer_ptr buffer;
    std::vector<ggml_tensor*> bands;
  };
  Sum& sum_of(std::uint64_t number, std::int64_t width);

  ggml_backend_ptr backend_;
  ggml_gallocr_ptr scratch_;
  std::map<std::uint64_t, Sum> sums_;
};

}  // namespace weigh::engine
