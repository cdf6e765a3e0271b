// Well-known models as architecture figures, so that weigh can answer without the Hub.
#pragma once

#include <span>
#include <string_view>

#include "model/model.h"

namespace weigh {

struct Profile {
  std::string_view name;
  std::string_view repository;  // whose config.json the figures are from
  std::string_view checked;     // when they were last compared with it
  std::string_view figures;     // in the form of a config.json
};

std::span<const Profile> all_profiles();
// In any letter case. Null when there is none.
const Profile* find_profile(std::string_view name);
Model model_from_profile(const Profile& profile);

}  // namespace weigh
