// What an adapter does to one weight. A description only: the sums are done when rows are read.
#pragma once

#include <cstdint>
#include <vector>

namespace weigh {

inline constexpr std::uint32_t kNoTensor = UINT32_MAX;

// One factor of a low-rank product. Its element for a matrix, an input or output, and a rank lies at `start`
// plus each of those three times its step.
struct FactorPlace {
  std::uint32_t tensor = kNoTensor;  // index into Checkpoint::tensors
  std::uint64_t start = 0;
  std::uint64_t matrix_step = 0;
  std::uint64_t step = 0;
  std::uint64_t rank_step = 0;
  std::vector<float> values;  // in place of a tensor
};

// A low-rank product, and the part of the weight that it is added to: some matrices of a stack of experts,
// and of a fused gate and up projection perhaps only one.
struct LowRankTerm {
  FactorPlace by_output;
  FactorPlace by_input;
  std::uint64_t rank = 0;
  float scale = 1;
  std::uint64_t first_matrix = 0;
  std::uint64_t matrices = 1;
  std::uint64_t first_output = 0;
  std::uint64_t outputs = 0;
  std::uint64_t output_step = 1;
};

// The steps apply in this order. Tensors are indices into Checkpoint::tensors.
struct Update {
  std::uint32_t new_rows = kNoTensor;  // trained tokens
  std::vector<std::uint64_t> replaced_rows;
  std::vector<LowRankTerm> terms;
  bool is_transposed = false;        // the weight is [inputs, outputs]
  std::uint32_t addend = kNoTensor;  // to a bias
  float addend_scale = 1;
  std::uint32_t magnitude = kNoTensor;  // DoRA's length for each row
  std::vector<float> column_scales;     // which give each column DoRA's length, if the weight is transposed
};

}  // namespace weigh
