// How much of a matrix's output an encoding would get wrong, from a sample of its rows.
#pragma once

#include <span>
#include <vector>

#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/decode/view_reader.h"
#include "read/model/model.h"
#include "read/model/view.h"
#include "write/rounding/importance.h"

namespace weigh {

// For each encoding, the output's squared error as a share of its energy. Infinite for one that cannot
// hold the values.
std::vector<double> predict_errors(const Model& model, const Importance& importance,
                                   const OutputTensor& tensor, std::span<const Encoding> encodings);

// Caps what each column counts for. In a few layers, the first token of a text makes one input a million
// times as costly as the others. Any type rounds that column well, and what the rest lose would not show.
std::vector<float> without_outliers(std::vector<float> columns);

// Runs of rows spread over the tensor, each within one piece and one matrix.
std::vector<RowRange> sample_rows(const View& view);

// The sum of (a - b)^2 times the value's cost, or times one without costs. An empty `b` is zero.
double weighted_distance(std::span<const float> a, std::span<const float> b, std::span<const float> costs);

}  // namespace weigh
