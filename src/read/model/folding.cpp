#include "read/model/folding.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/core/sizes.h"
#include "base/core/text.h"
#include "read/model/census.h"
#include "read/model/roles.h"

namespace weigh {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMostDigits = 9;
constexpr std::size_t kMostAxes = 8;

using Numbers = std::vector<std::uint32_t>;
using Box = std::vector<NumberRuns>;

struct SplitName {
  std::vector<std::string_view> parts;
  Numbers numbers;
};

bool is_letter_at(std::string_view name, std::size_t at) {
  return at < name.size() && (name[at] | 0x20) >= 'a' && (name[at] | 0x20) <= 'z';
}

// The digit of "w1" or "conv1d" belongs to a word, and counts nothing. Leading zeros stay in the text.
SplitName split_name(const Weight& weight) {
  const std::string_view name = weight.name;
  SplitName split;
  std::size_t taken = 0;
  const std::size_t stack = weight.role.layer == kNoLayer ? 0 : weight.role.stack_length;
  for (std::size_t begin = 0, end = stack;
       (begin = name.find_first_of(kDigits, end)) != std::string_view::npos;) {
    end = std::min(name.find_first_not_of(kDigits, begin), name.size());
    const bool is_layer = weight.role.layer != kNoLayer && split.numbers.empty();
    const bool is_in_word = is_letter_at(name, end) || (end == begin + 1 && is_letter_at(name, begin - 1));
    begin = std::min(name.find_first_not_of('0', begin), end - 1);
    if (!is_layer && (is_in_word || end - begin > kMostDigits || split.numbers.size() >= kMostAxes)) continue;
    split.parts.push_back(name.substr(taken, begin - taken));
    split.numbers.push_back(
        static_cast<std::uint32_t>(parse_unsigned(name.substr(begin, end - begin)).value_or(0)));
    taken = end;
  }
  split.parts.push_back(name.substr(taken));
  return split;
}

// Covers sorted tuples, which agree before `axis`, with products of sets.
std::vector<Box> boxes_of(std::span<const Numbers> tuples, std::size_t axis) {
  if (axis == tuples.front().size()) return std::vector<Box>(tuples.size());
  std::map<Box, std::vector<Numbers>> heads_by_tail;
  while (!tuples.empty()) {
    const std::uint32_t head = tuples.front()[axis];
    const auto next = std::ranges::find_if(tuples, [&](const Numbers& tuple) { return tuple[axis] != head; });
    for (Box& tail : boxes_of({tuples.begin(), next}, axis + 1)) {
      // A name can occur twice, once packed and once plain. The second starts a set of its own.
      std::vector<Numbers>& sets = heads_by_tail[std::move(tail)];
      if (sets.empty() || sets.back().back() == head) sets.emplace_back();
      sets.back().push_back(head);
    }
    tuples = {next, tuples.end()};
  }
  std::vector<Box> boxes;
  for (const auto& [tail, sets] : heads_by_tail) {
    for (const Numbers& heads : sets) {
      Box& box = boxes.emplace_back(Box{runs_of(heads)});
      box.insert(box.end(), tail.begin(), tail.end());
    }
  }
  return boxes;
}

// Those whose numbers begin with `start`.
void add_members(const std::map<Numbers, const Weight*>& weights, Numbers& start, FoldedWeights& row) {
  if (start.size() == row.axes.size()) return row.members.push_back(weights.at(start));
  for (const NumberRun& run : row.axes[start.size()]) {
    for (std::uint64_t number = run.first; number <= run.last; number += run.step) {
      start.push_back(static_cast<std::uint32_t>(number));
      add_members(weights, start, row);
      start.pop_back();
    }
  }
}

}  // namespace

NumberRuns runs_of(const std::vector<std::uint32_t>& numbers) {
  NumberRuns runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    const std::uint32_t step = first + 1 < numbers.size() ? numbers[first + 1] - numbers[first] : 1;
    while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] == step) ++last;
    if (last == first + 1 && step > 1) last = first;  // two numbers make no pattern
    runs.push_back({numbers[first], numbers[last], last == first ? 1 : step});
  }
  return runs;
}

std::vector<FoldedWeights> fold_weights(const Model& model) {
  using Likeness =
      std::tuple<Group, std::vector<std::string_view>, bool, Standing, std::string, Shape, std::uint64_t>;
  struct Members {
    const Weight* sample = nullptr;
    std::vector<Numbers> tuples;
    std::map<Numbers, const Weight*> weights;
  };
  std::map<Likeness, Members> alike;
  for (const Weight& weight : model.weights) {
    SplitName name = split_name(weight);
    Members& members = alike[{weight.role.group, std::move(name.parts), weight.role.layer != kNoLayer,
                              weight.role.standing, storage_name(model, weight), weight.shape, weight.bytes}];
    members.sample = &weight;
    members.weights.emplace(name.numbers, &weight);
    members.tuples.push_back(std::move(name.numbers));
  }
  std::vector<FoldedWeights> rows;
  for (auto& [likeness, members] : alike) {
    std::ranges::sort(members.tuples);
    const std::vector<std::string_view>& parts = std::get<1>(likeness);
    for (Box& box : boxes_of(members.tuples, 0)) {
      FoldedWeights& row =
          rows.emplace_back(FoldedWeights{members.sample, {parts.begin(), parts.end()}, std::move(box)});
      Numbers start;
      add_members(members.weights, start, row);
    }
  }
  return rows;
}

}  // namespace weigh
