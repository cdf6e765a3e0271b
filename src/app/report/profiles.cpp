#include "app/report/profiles.h"

#include "app/report/json_output.h"
#include "read/model/model.h"

namespace weigh {

ProfilesReport list_profiles(const ProfilesRequest& /*request*/) {
  ProfilesReport report;
  for (const Profile& profile : all_profiles()) {
    report.profiles.push_back({profile, take_census(model_from_profile(profile)).parameters});
  }
  return report;
}

std::string to_json(const ProfilesReport& report) {
  Json::Value root;
  root["profiles"] = json_list(report.profiles, [](const CountedProfile& row) {
    Json::Value object;
    object["name"] = json(row.profile.name);
    object["source"] = json(row.profile.repository);
    object["checked"] = json(row.profile.checked);
    object["parameters"]["backbone"] = json(row.parameters.backbone);
    object["parameters"]["active"] = json(row.parameters.active);
    return object;
  });
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
