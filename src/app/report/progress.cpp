#include "app/report/progress.h"

#include <memory>
#include <mutex>
#include <string>

namespace weigh {

Monitor serialized(Monitor monitor) {
  if (!monitor.on_event) return monitor;
  monitor.on_event = [on_event = monitor.on_event,
                      mutex = std::make_shared<std::mutex>()](const ProgressEvent& event) {
    const std::scoped_lock lock(*mutex);
    on_event(event);
  };
  return monitor;
}

void follow_network(NetworkHooks& hooks, const Monitor& monitor) {
  if (!hooks.on_wait)
    hooks.on_wait = [monitor](const std::string& notice) { monitor.announce(Stage::kWaiting, notice); };
  if (!hooks.cancelled && monitor.cancel != nullptr)
    hooks.cancelled = [flag = monitor.cancel] { return flag->load(); };
}

}  // namespace weigh
