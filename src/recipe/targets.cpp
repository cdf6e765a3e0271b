#include "recipe/targets.h"

#include <array>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "recipe/folder_recipe.h"

namespace weigh {
namespace {

constexpr auto kTargets = std::to_array<Target>({
    {"F32", DType::kF32, Mix::kF32},
    {"BF16", DType::kBF16, Mix::kBF16},
    {"F16", DType::kF16, Mix::kF16},
    {"Q8_0", DType::kQ8_0, Mix::kQ8_0},
    {"Q6_K", DType::kQ6_K, Mix::kQ6_K},
    {"Q5_1", DType::kQ5_1, Mix::kQ5_1},
    {"Q5_K_M", DType::kQ5_K, Mix::kQ5_K_M},
    {"Q5_K_S", DType::kQ5_K, Mix::kQ5_K_S},
    {"Q5_0", DType::kQ5_0, Mix::kQ5_0},
    {"Q4_1", DType::kQ4_1, Mix::kQ4_1},
    {"Q4_K_M", DType::kQ4_K, Mix::kQ4_K_M},
    {"Q4_K_S", DType::kQ4_K, Mix::kQ4_K_S},
    {"IQ4_NL", DType::kIQ4_NL, Mix::kIQ4_NL},
    {"Q4_0", DType::kQ4_0, Mix::kQ4_0},
    {"IQ4_XS", DType::kIQ4_XS, Mix::kIQ4_XS},
    {"MXFP4_MOE", DType::kMXFP4, Mix::kMXFP4_MOE},
    {"Q3_K_L", DType::kQ3_K, Mix::kQ3_K_L},
    {"Q3_K_M", DType::kQ3_K, Mix::kQ3_K_M},
    {"IQ3_M", DType::kIQ3_S, Mix::kIQ3_M, false},
    {"IQ3_S", DType::kIQ3_S, Mix::kIQ3_S, false},
    {"Q3_K_S", DType::kQ3_K, Mix::kQ3_K_S},
    {"IQ3_XS", DType::kIQ3_S, Mix::kIQ3_XS, false},
    {"IQ3_XXS", DType::kIQ3_XXS, Mix::kIQ3_XXS, false},
    {"Q2_K", DType::kQ2_K, Mix::kQ2_K},
    {"Q2_K_S", DType::kQ2_K, Mix::kQ2_K_S},
    {"IQ2_M", DType::kIQ2_S, Mix::kIQ2_M, false},
    {"IQ2_S", DType::kIQ2_XS, Mix::kIQ2_S, false},
    {"IQ2_XS", DType::kIQ2_XS, Mix::kIQ2_XS, false},
    {"IQ2_XXS", DType::kIQ2_XXS, Mix::kIQ2_XXS, false},
    {"IQ1_M", DType::kIQ1_M, Mix::kIQ1_M, false},
    {"IQ1_S", DType::kIQ1_S, Mix::kIQ1_S, false},
});

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(std::string_view name) {
  std::string wanted = to_upper(trim(name));
  if (wanted == "Q3_K" || wanted == "Q4_K" || wanted == "Q5_K") wanted += "_M";  // as in llama-quantize
  std::vector<std::string> names;
  for (const Target& target : kTargets) {
    if (target.name == wanted) return target;
    if (target.is_written) names.emplace_back(target.name);
  }
  for (const FolderTarget& target : all_folder_targets()) names.emplace_back(target.name);
  fail_usage("there is no target '{}'. Choose from {}.", name, join(names, ", "));
}

}  // namespace weigh
