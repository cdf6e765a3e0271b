// Turns Ctrl-C into a request to stop, so that a long job can tidy up.
#pragma once

#include <atomic>

namespace weigh {

const std::atomic<bool>* interrupt_flag();

// From this call on, the first SIGINT, SIGTERM or SIGHUP sets that flag; a second ends the process.
void catch_interrupts();

}  // namespace weigh
