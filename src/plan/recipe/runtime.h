// The programs that run what weigh writes.
#pragma once

#include <cstdint>
#include <string_view>

namespace weigh {

enum class Runtime : std::uint8_t { kLlamaCpp, kVllm, kMlx };
std::string_view runtime_name(Runtime runtime);
// In any letter case. Throws a usage Error that lists the runtimes.
Runtime parse_runtime(std::string_view name);

// What starts llama.cpp, and so has its own defaults and commands. Their names are runtimes to the user.
enum class Launcher : std::uint8_t { kNone, kOllama, kLmStudio };
Launcher parse_launcher(std::string_view runtime);
std::string_view runtime_name(Runtime runtime, Launcher launcher);

// What a model is for.
enum class ModelUse : std::uint8_t { kGenerate, kEmbed, kRank, kClassify };

}  // namespace weigh
