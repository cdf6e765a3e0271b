// Joins a request's Monitor to every thread and connection that works for it.
#pragma once

#include "base/core/monitor.h"
#include "base/io/network_hooks.h"

namespace weigh {

// The same, but it makes one call at a time.
Monitor serialized(Monitor monitor);

// Fills in those of `hooks` that are empty.
void follow_network(NetworkHooks& hooks, const Monitor& monitor);

template <typename Request>
Request with_one_monitor(Request request) {
  request.monitor = serialized(request.monitor);
  if constexpr (requires { request.source; }) follow_network(request.source.network, request.monitor);
  if constexpr (requires { request.baseline; }) follow_network(request.baseline.network, request.monitor);
  if constexpr (requires { request.a; }) {
    follow_network(request.a.network, request.monitor);
    follow_network(request.b.network, request.monitor);
  }
  return request;
}

}  // namespace weigh
