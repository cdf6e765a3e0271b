#include "read/decode/update.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/codecs/arithmetic.h"
#include "read/decode/stored.h"
#include "read/decode/view_reader.h"

namespace weigh {
namespace {

// Rows of one matrix of a stack.
struct Block {
  std::uint64_t matrix = 0;
  RowRange rows;
  std::span<float> values;

  std::uint64_t width() const { return values.size() / rows.count; }
  std::span<float> row(std::uint64_t number) const {
    return values.subspan((number - rows.first) * width(), width());
  }
};

// As [rank, indices].
std::vector<float> gather(const Checkpoint& checkpoint, const FactorPlace& place, std::uint64_t matrix,
                          RowRange indices, std::uint64_t rank) {
  const std::uint64_t first = place.start + matrix * place.matrix_step + indices.first * place.step;
  const std::uint64_t length = (indices.count - 1) * place.step + (rank - 1) * place.rank_step + 1;
  const std::vector<float> stored =
      place.tensor == kNoTensor ? std::vector<float>()
                                : read_values(checkpoint, checkpoint.tensors[place.tensor], first, length);
  const std::span<const float> values =
      place.tensor == kNoTensor ? std::span(place.values).subspan(first) : stored;
  std::vector<float> gathered(rank * indices.count);
  for (std::uint64_t k = 0; k < rank; ++k) {
    for (std::uint64_t i = 0; i < indices.count; ++i)
      gathered[k * indices.count + i] = values[i * place.step + k * place.rank_step];
  }
  return gathered;
}

// The sum of `directions`, each times its number in column `index` of `amounts`.
void mix(std::span<const float> directions, std::span<const float> amounts, std::uint64_t index,
         std::span<float> sum) {
  const std::uint64_t rank = directions.size() / sum.size();
  std::ranges::fill(sum, 0);
  for (std::uint64_t k = 0; k < rank; ++k)
    add_scaled(directions.subspan(k * sum.size(), sum.size()), amounts[k * (amounts.size() / rank) + index],
               sum);
}

void add_to_rows(const Checkpoint& checkpoint, const LowRankTerm& term, const Block& block) {
  const auto outputs_before = [&](std::uint64_t row) {
    return std::min(ceil_div(row - std::min(row, term.first_output), term.output_step), term.outputs);
  };
  const std::uint64_t first = outputs_before(block.rows.first);
  const RowRange outputs{first, outputs_before(block.rows.first + block.rows.count) - first};
  if (outputs.count == 0) return;
  const std::uint64_t matrix = block.matrix - term.first_matrix;
  const std::vector<float> amounts = gather(checkpoint, term.by_output, matrix, outputs, term.rank);
  const std::vector<float> directions =
      gather(checkpoint, term.by_input, matrix, {0, block.width()}, term.rank);
  std::vector<float> change(block.width());
  for (std::uint64_t i = 0; i < outputs.count; ++i) {
    mix(directions, amounts, i, change);
    add_scaled(change, term.scale, block.row(term.first_output + (first + i) * term.output_step));
  }
}

void add_to_columns(const Checkpoint& checkpoint, const LowRankTerm& term, const Block& block) {
  const std::uint64_t matrix = block.matrix - term.first_matrix;
  const std::vector<float> amounts = gather(checkpoint, term.by_input, matrix, block.rows, term.rank);
  const std::vector<float> directions =
      gather(checkpoint, term.by_output, matrix, {0, term.outputs}, term.rank);
  std::vector<float> change(term.outputs);
  for (std::uint64_t i = 0; i < block.rows.count; ++i) {
    mix(directions, amounts, i, change);
    const std::span<float> row = block.row(block.rows.first + i);
    for (std::uint64_t k = 0; k < term.outputs; ++k)
      row[term.first_output + k * term.output_step] += change[k] * term.scale;
  }
}

void rescale(const Checkpoint& checkpoint, const Update& update, const Block& block) {
  const std::vector<float> magnitudes =
      update.magnitude == kNoTensor
          ? std::vector<float>()
          : read_values(checkpoint, checkpoint.tensors[update.magnitude], block.rows.first, block.rows.count);
  for (std::uint64_t i = 0; i < block.rows.count; ++i) {
    const std::span<float> row = block.row(block.rows.first + i);
    for (std::size_t column = 0; column < update.column_scales.size(); ++column)
      row[column] *= update.column_scales[column];
    if (magnitudes.empty()) continue;
    const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (float& value : row) value *= static_cast<float>(magnitudes[i] / length);
  }
}

void apply_to_block(const Checkpoint& checkpoint, const Update& update, const Block& block) {
  for (std::size_t i = 0; i < update.replaced_rows.size(); ++i) {
    if (const std::uint64_t row = update.replaced_rows[i]; row - block.rows.first < block.rows.count)
      read_values(checkpoint, checkpoint.tensors[update.new_rows], i * block.width(), block.row(row));
  }
  for (const LowRankTerm& term : update.terms) {
    if (block.matrix - term.first_matrix < term.matrices)
      (update.is_transposed ? add_to_columns : add_to_rows)(checkpoint, term, block);
  }
  if (update.addend != kNoTensor)
    add_scaled(read_all_values(checkpoint, checkpoint.tensors[update.addend]), update.addend_scale,
               block.values);
  rescale(checkpoint, update, block);
}

}  // namespace

void apply_update(const Model& model, const Piece& piece, std::span<float> rows) {
  const Weight& weight = model.weights[piece.weight];
  const std::uint64_t height = rows_per_matrix(weight.shape);
  const std::uint64_t width = row_length(weight.shape);
  for (std::uint64_t done = 0; done < piece.rows;) {
    const std::uint64_t row = piece.first_row + done;
    const std::uint64_t count = std::min(piece.rows - done, height - row % height);
    apply_to_block(model.checkpoint, *weight.update,
                   {row / height, {row % height, count}, rows.subspan(done * width, count * width)});
    done += count;
  }
}

std::vector<std::uint32_t> update_tensors(const Weight& weight, const Piece& piece) {
  const Update& update = *weight.update;
  const std::uint64_t height = rows_per_matrix(weight.shape);
  std::vector<std::uint32_t> indices = {update.new_rows, update.addend, update.magnitude};
  for (const LowRankTerm& term : update.terms) {
    if (term.first_matrix * height < piece.first_row + piece.rows &&
        piece.first_row < (term.first_matrix + term.matrices) * height)
      indices.insert(indices.end(), {term.by_input.tensor, term.by_output.tensor});
  }
  std::erase(indices, kNoTensor);
  return indices;
}

}  // namespace weigh
