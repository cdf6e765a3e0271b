// A repository on the Hub at one commit, or a folder in it, as a model's files.
#pragma once

#include "read/hub/address.h"
#include "read/hub/locate.h"

namespace weigh {

// Resolves the revision, and throws if that or the named path does not exist.
Location locate_on_hub(const HubAddress& address, const Url& endpoint, const NetworkHooks& hooks);

}  // namespace weigh
