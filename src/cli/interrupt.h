// Turns Ctrl-C into a request to stop, so that a long job can tidy up.
#pragma once

#include <atomic>

namespace weigh {

// From this call on, the first SIGINT, SIGTERM or SIGHUP sets the flag; a second ends the process.
const std::atomic<bool>* catch_interrupts();

}  // namespace weigh
