// Writes, measures and describes a repository of quants.
#pragma once

#include "app/publish/request.h"

namespace weigh {

PublishReport publish_repository(const PublishRequest& request);

}  // namespace weigh
