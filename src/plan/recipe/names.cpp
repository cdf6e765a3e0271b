#include "plan/recipe/names.h"

#include <algorithm>
#include <filesystem>

#include "base/core/text.h"
#include "plan/recipe/targets.h"

namespace weigh {

std::string base_name(const Source& source) {
  std::string name = short_name(source);
  for (const Target& target : all_targets()) {
    const std::size_t stem = name.size() - target.name.size() - 1;
    if (name.size() > target.name.size() + 1 && to_upper(name).ends_with(target.name) &&
        contains("-._", name.substr(stem, 1))) {
      return name.substr(0, stem);
    }
  }
  return name;
}

std::string modelfile_path(const std::string& gguf_path) {
  return std::filesystem::path(gguf_path).replace_extension(".Modelfile");
}

std::string ollama_name(const std::string& path) {
  constexpr std::size_t kLongest = 80;
  std::string name = to_lower(std::filesystem::path(path).stem().string());
  std::erase_if(name, [](char c) { return !contains("abcdefghijklmnopqrstuvwxyz0123456789._-", {&c, 1}); });
  name.erase(0, name.find_first_not_of(".-", name.size() - std::min(name.size(), kLongest)));
  return name.empty() ? "model" : name;
}

}  // namespace weigh
