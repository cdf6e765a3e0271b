// Gives every layer below one Monitor to report to, whichever of a request's callbacks the caller has set.
#pragma once

#include <functional>
#include <utility>

#include "convert/run_options.h"
#include "core/monitor.h"
#include "io/network_hooks.h"

namespace weigh {

// The callbacks beside a request's Monitor. Each gets a part of the events.
struct Listeners {
  std::function<void(const Progress&)> on_converting;
  OnProgress on_downloading;
  OnProgress on_reading;  // and hashing
};

// Tells `monitor` and the listeners, one call at a time.
Monitor join_listeners(Monitor monitor, Listeners listeners);

// Fills in those of `hooks` that are empty.
void follow_network(NetworkHooks& hooks, const Monitor& monitor);

template <typename Request>
Request with_one_monitor(Request request) {
  Listeners listeners;
  if constexpr (requires { request.run; }) {
    listeners.on_converting = std::exchange(request.run.on_progress, {});
    if (request.monitor.cancel == nullptr) request.monitor.cancel = request.run.cancel;
  }
  if constexpr (requires { request.on_download; }) listeners.on_downloading = request.on_download;
  if constexpr (requires { request.on_progress; }) listeners.on_reading = request.on_progress;
  request.monitor = join_listeners(request.monitor, std::move(listeners));

  if constexpr (requires { request.source; }) follow_network(request.source.network, request.monitor);
  if constexpr (requires { request.baseline; }) follow_network(request.baseline.network, request.monitor);
  if constexpr (requires { request.a; }) {
    follow_network(request.a.network, request.monitor);
    follow_network(request.b.network, request.monitor);
  }
  return request;
}

}  // namespace weigh
