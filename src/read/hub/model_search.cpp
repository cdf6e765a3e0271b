#include "read/hub/model_search.h"

#include <chrono>

#include "base/core/error.h"
#include "base/io/url.h"
#include "read/hub/hub_api.h"
#include "read/hub/settings.h"

namespace weigh {

std::vector<std::string> search_models(const std::string& text, const NetworkHooks& hooks) try {
  std::vector<std::string> names;
  if (!offline_switch().empty()) return names;
  HubApi hub = connect_to_hub({}, hub_endpoint(), hooks, std::chrono::seconds(3));
  hub.is_patient = false;
  const JsonNode found =
      ask_api(hub, fmt::format("models?search={}&sort=downloads&limit=8", percent_encode(text)));
  for (const JsonNode& entry : found.items()) names.push_back(entry["id"].text());
  return names;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kCancelled) throw;
  return {};
}

}  // namespace weigh
