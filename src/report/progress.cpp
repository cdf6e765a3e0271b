#include "report/progress.h"

#include <memory>
#include <mutex>
#include <string>

namespace weigh {

Monitor join_listeners(Monitor monitor, Listeners listeners) {
  Monitor joined{.cancel = monitor.cancel};
  joined.on_event = [monitor = std::move(monitor), listeners = std::move(listeners),
                     mutex = std::make_shared<std::mutex>()](const ProgressEvent& event) {
    const std::scoped_lock lock(*mutex);
    monitor.report(event);
    if (!event.note.empty()) return;
    if (event.stage == Stage::kConverting && listeners.on_converting)
      listeners.on_converting({event.done, event.total, event.read_bytes});
    if (event.stage == Stage::kDownloading && listeners.on_downloading)
      listeners.on_downloading(event.share(), event.read_bytes);
    if ((event.stage == Stage::kReading || event.stage == Stage::kHashing) && listeners.on_reading)
      listeners.on_reading(event.share(), event.read_bytes);
  };
  return joined;
}

void follow_network(NetworkHooks& hooks, const Monitor& monitor) {
  if (!hooks.on_wait)
    hooks.on_wait = [monitor](const std::string& notice) { monitor.announce(Stage::kWaiting, notice); };
  if (!hooks.cancelled && monitor.cancel != nullptr)
    hooks.cancelled = [flag = monitor.cancel] { return flag->load(); };
}

}  // namespace weigh
