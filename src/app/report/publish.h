// weigh publish: a measured ladder of quants with its card, ready to upload.
#pragma once

#include <string>

#include "app/publish/request.h"

namespace weigh {

PublishReport publish(const PublishRequest& request);
std::string to_json(const PublishReport& report);

}  // namespace weigh
