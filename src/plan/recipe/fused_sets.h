// The matrices that vLLM stacks into one.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/text.h"

namespace weigh {

struct FusedMember {
  std::string set;  // the same for all of its members, and for no other matrix
  bool is_last = false;
};

inline std::optional<FusedMember> fused_member(std::string_view name) {
  constexpr auto kSets = std::to_array<std::string_view>(
      {"q_proj k_proj v_proj", "gate_proj up_proj", "w1 w3", "q_a_proj kv_a_proj_with_mqa",
       "in_proj_qkv in_proj_z", "in_proj_b in_proj_a", "query key value"});
  const std::string_view module = name.substr(0, name.rfind('.'));
  const std::size_t start = module.rfind('.') + 1;
  for (const std::string_view set : kSets) {
    const std::vector<std::string_view> members = split(set, ' ');
    if (std::ranges::count(members, module.substr(start)) > 0)
      return FusedMember{std::string(module.substr(0, start)).append(set),
                         module.substr(start) == members.back()};
  }
  return std::nullopt;
}

}  // namespace weigh
