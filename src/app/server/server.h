// weigh view --serve: the page, and the jobs that it starts, on loopback.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

namespace weigh {

// Gives `on_listening` the address, with its key, and returns once `stop` is set and all jobs have ended.
void serve_page(const std::string& page, std::uint16_t port, const std::atomic<bool>& stop,
                const std::function<void(const std::string& address)>& on_listening);

}  // namespace weigh
