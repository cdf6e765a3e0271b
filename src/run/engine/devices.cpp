#include "devices.h"

#include <set>
#include <string>

namespace weigh::engine {
namespace {

std::vector<ggml_backend_dev_t> find_gpus() {
  std::vector<ggml_backend_dev_t> cards;
  std::vector<ggml_backend_dev_t> integrated;
  std::set<std::string> ids;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_GPU) {
      ggml_backend_dev_props properties{};
      ggml_backend_dev_get_props(device, &properties);
      if (properties.device_id == nullptr || ids.insert(properties.device_id).second) cards.push_back(device);
    } else if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU &&
               (integrated.empty() ||
                ggml_backend_dev_backend_reg(device) == ggml_backend_dev_backend_reg(integrated.front()))) {
      integrated.push_back(device);
    }
  }
  return cards.empty() ? integrated : cards;
}

}  // namespace

const std::vector<ggml_backend_dev_t>& gpus() {
  static const std::vector<ggml_backend_dev_t> found = find_gpus();
  return found;
}

ggml_backend_dev_t first_gpu() { return gpus().empty() ? nullptr : gpus().front(); }

}  // namespace weigh::engine
