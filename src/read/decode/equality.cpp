#include "read/decode/equality.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <vector>

#include "read/decode/batches.h"
#include "read/decode/rows.h"
#include "read/decode/stored.h"
#include "read/decode/view_reader.h"

namespace weigh {
namespace {

bool is_as_stored(const Weight& weight) { return weight.packing.scheme == Scheme::kPlain && !weight.update; }

class Comparer {
 public:
  Comparer(const Model& model, const Weight& a, const Weight& b) : model_(model), weights_{&a, &b} {}

  // Fetches ahead, and ends at the first difference.
  bool agree_on(const std::vector<RowRange>& runs, const Monitor& monitor) {
    constexpr std::size_t kRunsAhead = 8;
    std::deque<std::vector<Lease>> ahead;
    for (std::size_t done = 0; done < runs.size(); ++done, ahead.pop_front()) {
      while (ahead.size() < kRunsAhead && done + ahead.size() < runs.size()) {
        const RowRange rows = runs[done + ahead.size()];
        ahead.emplace_back();
        for (const Weight* weight : weights_) prefetch_rows(model_, piece_of(*weight, rows), ahead.back());
      }
      throw_if_cancelled(monitor.cancel);
      const std::span<const std::byte> first = read(0, runs[done]);
      if (std::memcmp(first.data(), read(1, runs[done]).data(), first.size()) != 0) return false;
    }
    return true;
  }

 private:
  Piece piece_of(const Weight& weight, RowRange rows) const {
    return {static_cast<std::uint32_t>(&weight - model_.weights.data()), rows.first, rows.count};
  }
  const StoredTensor& stored(std::size_t side) const {
    return model_.checkpoint.tensors[weights_[side]->tensor];
  }

  // Bytes of one type need no decoding.
  std::span<const std::byte> read(std::size_t side, RowRange rows) {
    const std::uint64_t width = row_length(weights_[side]->shape);
    std::vector<float>& values = buffers_[side];
    values.resize(rows.count * width);
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
    if (!is_as_stored(*weights_[0]) || !is_as_stored(*weights_[1]) || stored(0).type != stored(1).type ||
        bits_per_value(stored(0).type) > 32) {
      read_rows(model_, piece_of(*weights_[side], rows), values);
      return bytes;
    }
    const std::uint64_t row_bytes = stored_bytes(stored(side).type, width);
    read_bytes(model_.checkpoint, stored(side), rows.first * row_bytes, bytes.first(rows.count * row_bytes));
    return bytes.first(rows.count * row_bytes);
  }

  const Model& model_;
  std::array<const Weight*, 2> weights_;
  std::array<std::vector<float>, 2> buffers_;
};

}  // namespace

bool have_same_values(const Model& model, const Weight& a, const Weight& b, Thoroughness thoroughness,
                      const Monitor& monitor) {
  constexpr std::uint64_t kRunValues = kMiB;
  if (a.shape != b.shape) return false;
  const StoredTensor& first = model.checkpoint.tensors[a.tensor];
  const StoredTensor& second = model.checkpoint.tensors[b.tensor];
  const bool is_one_tensor =
      first.file == second.file && first.offset == second.offset && !a.update && !b.update;
  if (is_one_tensor || element_count(a.shape) == 0) return true;
  for (const Weight* weight : {&a, &b}) {
    if (!reason_undecodable(whole_weight(model, static_cast<std::uint32_t>(weight - model.weights.data())))
             .empty())
      return false;
  }
  const std::uint64_t rows = row_count(a.shape);
  // Training changes every row of a head, or else those of the added tokens, which come last.
  Comparer comparer(model, a, b);
  if (!comparer.agree_on({{0, 1}, {rows / 2, 1}, {rows - 1, 1}}, monitor)) return false;
  std::vector<RowRange> runs;
  const std::uint64_t step = ceil_div(kRunValues, row_length(a.shape));
  for (std::uint64_t row = 0; thoroughness == Thoroughness::kWhole && row < rows; row += step)
    runs.push_back({row, std::min(step, rows - row)});
  return comparer.agree_on(runs, monitor);
}

}  // namespace weigh
