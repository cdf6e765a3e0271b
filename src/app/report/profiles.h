// weigh profiles: the models that are built in.
#pragma once

#include <string>
#include <vector>

#include "read/model/census.h"
#include "read/source/profiles.h"

namespace weigh {

struct ProfilesRequest {};

struct CountedProfile {
  Profile profile;
  ParameterCounts parameters;
};

struct ProfilesReport {
  std::vector<CountedProfile> profiles;
  std::vector<std::string> warnings;
};

ProfilesReport list_profiles(const ProfilesRequest& request);
std::string to_json(const ProfilesReport& report);

}  // namespace weigh
