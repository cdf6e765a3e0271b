// Well-known models as architecture figures, so that weigh can answer without the Hub.
#pragma once

#include <span>
#include <string_view>

namespace weigh {

struct Model;

struct Profile {
  std::string_view name;
  std::string_view repository;  // of the chat model
  std::string_view checked;     // when the figures were last compared with a release's
  std::string_view figures;     // in the form of a config.json
  // What the repository has, and the figures do not tell.
  bool has_tower = false;
  bool has_mtp = false;
  std::string_view released_as;  // the quant, unless it has 16 bits
};

std::span<const Profile> all_profiles();
// In any letter case. Null when there is none.
const Profile* find_profile(std::string_view name);
Model model_from_profile(const Profile& profile);

}  // namespace weigh
