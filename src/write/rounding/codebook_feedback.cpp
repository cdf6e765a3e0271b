#include "write/rounding/codebook_feedback.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/codecs/arithmetic.h"
#include "base/codecs/codebook_search.h"
#include "write/rounding/past_errors.h"
#include "write/rounding/row_errors.h"

namespace weigh {
namespace {

using codecs::kCodebookValues;
using Stretch = std::array<float, kPanelColumns>;
static_assert(kPanelColumns == codecs::kStretchValues);

// Turns what earlier errors ask of a panel's columns into the errors that would cost nothing, and gives what
// a miss of those costs in each column by itself.
Stretch aim_panel(const Factor& factor, std::size_t panel, std::span<float> shifts) {
  const std::size_t rows = shifts.size() / kPanelColumns;
  const float* weights = &factor.panels[Factor::panel_start(factor.order.size(), panel)];
  const auto cost_at = [&](std::size_t j) { return factor.costs[factor.order[panel * kPanelColumns + j]]; };
  Stretch costs{};
  for (std::size_t j = kPanelColumns; j-- > 0;) {
    costs[j] += cost_at(j);
    for (std::size_t i = j + 1; i < kPanelColumns; ++i) {
      const float weight = weights[i * kPanelColumns + j];
      add_scaled(shifts.subspan(i * rows, rows), -weight, shifts.subspan(j * rows, rows));
      costs[i] += weight * weight * cost_at(j);
    }
  }
  return costs;
}

std::size_t stretch_at(std::size_t at) { return at % kCodebookValues / kPanelColumns; }

// Chooses a stretch again for what all the others have left, and keeps it if the row's error falls.
void improve_stretch(const codecs::Codebook& book, const Tile& hessian, Stretch gradients,
                     std::size_t stretch, codecs::CodebookBlock& block, std::span<float> rounded) {
  Stretch costs;
  Stretch aims;
  for (std::size_t j = 0; j < kPanelColumns; ++j) {
    costs[j] = hessian[j][j];
    aims[j] = rounded[j] + gradients[j] / costs[j];
  }
  codecs::CodebookBlock other = block;
  codecs::choose_stretch(book, {aims.data(), costs.data()}, stretch, other);
  Stretch change;
  codecs::decode_stretch(book, other, stretch, change.data());
  add_scaled(rounded, -1, change);
  for (std::size_t j = 0; j < kPanelColumns; ++j) {
    if (change[j] != 0) add_scaled(hessian[j], -change[j] / 2, gradients);
  }
  if (!(std::inner_product(change.begin(), change.end(), gradients.begin(), 0.0F) > 0)) return;
  block = other;
  codecs::decode_stretch(book, block, stretch, rounded.data());
}

// One pass of block coordinate descent.
void descend_stretches(const codecs::Codebook& book, std::span<const float> values, const Factor& factor,
                       std::span<codecs::CodebookBlock> blocks) {
  const std::size_t width = factor.order.size();
  std::vector<float> rounded(values.size());
  for (std::size_t at = 0; at < values.size(); at += kPanelColumns)
    codecs::decode_stretch(book, blocks[at / kCodebookValues], stretch_at(at), &rounded[at]);
  RowErrors errors(values, rounded, factor);
  for (std::size_t start = 0; start < width; start += kPanelColumns) {
    errors.find_gradients(start);
    Tile hessian;
    for (std::size_t i = 0; i < kPanelColumns; ++i) {
      for (std::size_t j = 0; j < kPanelColumns; ++j) hessian[i][j] = errors.hessian(start + i, start + j);
    }
    for (std::size_t strip = 0; strip < errors.strips(); ++strip) {
      Tile columns{};
      for (std::size_t row = 0; row < std::min(kTileSide, values.size() / width - strip * kTileSide); ++row) {
        const std::size_t at = (strip * kTileSide + row) * width + start;
        Stretch gradients;
        for (std::size_t j = 0; j < kPanelColumns; ++j) gradients[j] = errors.gradient(strip, start + j)[row];
        improve_stretch(book, hessian, gradients, stretch_at(at), blocks[at / kCodebookValues],
                        {&rounded[at], kPanelColumns});
        for (std::size_t j = 0; j < kPanelColumns; ++j) columns[j][row] = rounded[at + j];
      }
      for (std::size_t j = 0; j < kPanelColumns; ++j) errors.set_rounded(strip, start + j, columns[j]);
    }
  }
}

}  // namespace

bool encode_with_feedback(DType type, std::span<const float> values, const Factor& any_order, int descents,
                          std::span<std::byte> out) {
  const codecs::Codebook& book = *codecs::find_codebook(type);
  const Factor& factor = any_order.by_panels();
  const std::size_t width = factor.order.size();
  const std::size_t rows = values.size() / width;
  std::vector<codecs::CodebookBlock> blocks;
  for (std::size_t at = 0; at < values.size(); at += kCodebookValues) {
    const auto block = codecs::start_block(book, {&values[at], &factor.costs[at % width]});
    if (!block) return false;
    blocks.push_back(*block);
  }

  PastErrors past(width, rows);
  std::vector<float> shifts(kPanelColumns * rows);
  std::vector<float> errors(kPanelColumns * rows);
  for (std::size_t panel = width / kPanelColumns; panel-- > 0;) {
    const std::size_t start = panel * kPanelColumns;
    past.weigh_into(factor, panel, shifts);
    const Stretch costs = aim_panel(factor, panel, shifts);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t at = row * width + factor.order[start];
      const std::size_t stretch = stretch_at(at);
      codecs::CodebookBlock& block = blocks[at / kCodebookValues];
      Stretch aims;
      for (std::size_t j = 0; j < kPanelColumns; ++j) aims[j] = values[at + j] + shifts[j * rows + row];
      codecs::choose_stretch(book, {aims.data(), costs.data()}, stretch, block);
      Stretch rounded;
      codecs::decode_stretch(book, block, stretch, rounded.data());
      for (std::size_t j = 0; j < kPanelColumns; ++j) errors[j * rows + row] = values[at + j] - rounded[j];
    }
    for (std::size_t j = 0; j < kPanelColumns; ++j) past.keep(start + j, &errors[j * rows]);
  }
  for (int pass = 0; pass < descents; ++pass) descend_stretches(book, values, any_order, blocks);
  for (std::size_t i = 0; i < blocks.size(); ++i)
    codecs::pack_block(type, blocks[i], &out[i * book.block_bytes]);
  return true;
}

}  // namespace weigh
