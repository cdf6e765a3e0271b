#include "read/adapter/residuals.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/core/blas_lock.h"
#include "base/core/error.h"
#include "read/decode/rows.h"

namespace weigh {
namespace {

extern "C" void ssyevr_(const char* job, const char* range, const char* half, const int* size, float* matrix,
                        const int* stride, const float* low, const float* high, const int* first,
                        const int* last, const float* tolerance, int* found, float* values, float* vectors,
                        const int* vector_stride, int* support, float* work, const int* work_size,
                        int* integers, const int* integer_count, int* fault, std::size_t job_length,
                        std::size_t range_length, std::size_t half_length);

// A stored matrix, seen as it is or turned.
struct Matrix {
  std::span<const float> values;
  int stored_width;
  bool is_turned;

  int stored_height() const { return static_cast<int>(values.size() / stored_width); }
  int height() const { return is_turned ? stored_width : stored_height(); }
  int width() const { return is_turned ? stored_height() : stored_width; }
  float at(std::size_t row, std::size_t column) const {
    return is_turned ? values[column * stored_width + row] : values[row * stored_width + column];
  }
  CBLAS_TRANSPOSE turn() const { return is_turned ? CblasTrans : CblasNoTrans; }
};

// As [rank, height].
std::vector<float> largest_singular_vectors(const Matrix& matrix, int rank) {
  const int size = matrix.height();
  std::vector<float> products(static_cast<std::size_t>(size) * size);
  cblas_ssyrk(CblasRowMajor, CblasLower, matrix.turn(), size, matrix.width(), 1, matrix.values.data(),
              matrix.stored_width, 0, products.data(), size);
  const int first = size - rank + 1;
  const int work_size = 64 * size;
  const float unused = 0;
  std::vector<float> values(size);
  std::vector<float> vectors(static_cast<std::size_t>(rank) * size);
  std::vector<float> work(work_size);
  std::vector<int> support(2 * values.size());
  std::vector<int> integers(work_size);
  int found = 0;
  int fault = 0;
  ssyevr_("V", "I", "U", &size, products.data(), &size, &unused, &unused, &first, &size, &unused, &found,
          values.data(), vectors.data(), &size, support.data(), work.data(), &work_size, integers.data(),
          &work_size, &fault, 1, 1, 1);
  if (fault != 0 || found != rank)
    fail("a weight has no singular vectors for PiSSA. Check the model with `weigh check --data`.");
  return vectors;
}

// The first columns of Q in its QR decomposition, as [rank, height].
std::vector<float> first_columns_made_orthonormal(const Matrix& matrix, int rank) {
  std::vector<std::vector<double>> basis;
  std::vector<float> vectors;
  for (int k = 0; k < rank; ++k) {
    std::vector<double> column(matrix.height());
    for (std::size_t row = 0; row < column.size(); ++row) column[row] = matrix.at(row, k);
    for (const std::vector<double>& earlier : basis) {
      const double share = std::inner_product(column.begin(), column.end(), earlier.begin(), 0.0);
      for (std::size_t row = 0; row < column.size(); ++row) column[row] -= share * earlier[row];
    }
    const double length = std::sqrt(std::inner_product(column.begin(), column.end(), column.begin(), 0.0));
    for (double& value : column) vectors.push_back(static_cast<float>(value /= length));
    basis.push_back(std::move(column));
  }
  return vectors;
}

}  // namespace

LowRankTerm removed_part(const Model& model, std::uint32_t weight, std::string_view method,
                         const LowRankTerm& trained, bool is_transposed) {
  const Shape& shape = model.weights[weight].shape;
  if (shape.size() != 2 || trained.rank > std::ranges::min(shape) || std::ranges::max(shape) > INT32_MAX / 64)
    fail("weigh cannot repeat the adapter's {} on {}. Merge this adapter with PEFT.", method,
         model.weights[weight].name);
  std::vector<float> values(element_count(shape));
  require_readable(model, model.weights[weight]);
  read_rows(model, {weight, 0, shape[0]}, values);

  // Either side gives PiSSA's part, and the shorter one costs far less.
  const bool is_pissa = method == "pissa";
  const Matrix matrix{values, static_cast<int>(shape[1]), is_pissa ? shape[0] > shape[1] : is_transposed};
  const auto rank = static_cast<int>(trained.rank);
  const std::scoped_lock lock(blas_mutex);
  FactorPlace basis{.step = 1,
                    .rank_step = static_cast<std::uint64_t>(matrix.height()),
                    .values = is_pissa ? largest_singular_vectors(matrix, rank)
                                       : first_columns_made_orthonormal(matrix, rank)};
  FactorPlace amounts{.step = 1,
                      .rank_step = static_cast<std::uint64_t>(matrix.width()),
                      .values = std::vector<float>(trained.rank * matrix.width())};
  cblas_sgemm(CblasRowMajor, CblasNoTrans, matrix.turn(), rank, matrix.width(), matrix.height(), 1,
              basis.values.data(), matrix.height(), values.data(), matrix.stored_width, 0,
              amounts.values.data(), matrix.width());
  if (matrix.is_turned != is_transposed) std::swap(basis, amounts);
  return {.by_output = std::move(basis),
          .by_input = std::move(amounts),
          .rank = trained.rank,
          .scale = is_pissa ? -1 : -trained.scale,
          .outputs = trained.outputs};
}

}  // namespace weigh
