// Families that weigh counts and plans, but has no formula for. One that gains a formula moves to its own
// file.
#include "read/families/common/family.h"

namespace weigh {

std::vector<Family> unconverted_families() {
  std::vector<Family> families;
  const auto add = [&](std::initializer_list<std::string_view> names, const Traits& traits) {
    for (const std::string_view name : names) families.push_back({.model_type = name, .traits = traits});
  };
  add({"*bert*", "t5*", "mpnet", "electra", "clip"}, {.is_encoder = true});
  add({"mamba*", "falcon_mamba", "rwkv*", "arwkv7"}, {.is_all_recurrent = true});
  add({"cohere2"}, {.window_period = 4});
  add({"ministral", "phimoe", "starcoder2"},
      {.window_period = kAlwaysSlides, .llama_cpp_ignores_window = true});
  add({"nemotron_h*"}, {.has_one_module_per_layer = true, .is_rendered_by_ollama = true});
  add({"deci"}, {.may_lack_attention = true, .large_model_test = LargeModelTest::kByDepth});
  add({"olmo"}, {.large_model_test = LargeModelTest::kByDepth});
  add({"falcon"}, {.has_lighter_mixes = true});
  return families;
}

}  // namespace weigh
