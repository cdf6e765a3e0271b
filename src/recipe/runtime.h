// The programs that run what weigh writes.
#pragma once

#include <cstdint>
#include <string_view>

namespace weigh {

enum class Runtime : std::uint8_t { kLlamaCpp, kVllm, kMlx };
std::string_view runtime_name(Runtime runtime);
// In any letter case. Throws a usage Error that lists the runtimes.
Runtime parse_runtime(std::string_view name);

}  // namespace weigh
