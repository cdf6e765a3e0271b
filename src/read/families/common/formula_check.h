// Compares the backbone that config.json implies with the one that the headers describe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/sizes.h"
#include "read/model/roles.h"

namespace weigh {

struct Model;

inline constexpr std::size_t kMaxNamedDifferences = 200;

enum class FormulaStatus : std::uint8_t {
  kAgrees,     // unused tensors apart
  kDiffers,    // a tensor is missing, extra or of another size
  kNoFormula,  // an unknown family, or no config and headers to compare
  kBadConfig,  // the family's formula cannot be worked out from this config
};

enum class DifferenceKind : std::uint8_t {
  kMissing,
  kExtra,
  kOtherSize,
  kUnused,  // released with the model, though nothing reads it: no fault
};

std::string_view status_name(FormulaStatus status);
std::string_view difference_name(DifferenceKind kind);

struct TensorDifference {
  DifferenceKind kind = DifferenceKind::kMissing;
  std::string name;  // as stored; a missing one as transformers calls it
  Shape expected;    // empty for one that is extra or unused
  Shape stored;      // empty for one that is missing
};

// "NAME is [4, 8], but the config implies [4, 6]"
std::string describe(const TensorDifference& difference);

// In parameters.
struct GroupComparison {
  Group group = Group::kOther;
  std::uint64_t formula = 0;
  std::uint64_t headers = 0;
};

struct FormulaCheck {
  FormulaStatus status = FormulaStatus::kNoFormula;
  std::string reason;  // why there is no comparison, for kNoFormula and kBadConfig
  std::vector<GroupComparison> groups;
  std::uint64_t formula_parameters = 0;
  std::uint64_t header_parameters = 0;  // unused ones included
  std::uint64_t unused_parameters = 0;
  std::uint64_t difference_count = 0;
  std::vector<TensorDifference> differences;  // the first kMaxNamedDifferences; unused tensors come last
};

// Ignores the names' prefixes, packing, and whether experts are fused. MTP and towers take no part. Time is
// linear in the weights, and a faulty config is reported, not thrown.
FormulaCheck compare_with_formula(const Model& model);

}  // namespace weigh
