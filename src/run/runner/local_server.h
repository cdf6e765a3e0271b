// llama-server on loopback, for as long as this lasts.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "base/io/process.h"
#include "run/runner/engine.h"
#include "run/runner/json_api.h"

namespace weigh {

class LocalServer {
 public:
  // Returns once it answers. `options` are llama-server's own.
  LocalServer(const Runnable& model, const std::vector<std::string>& options, const Monitor& monitor);

  std::string address() const;
  const std::string& key() const { return key_; }

 private:
  std::uint16_t port_;
  std::string key_;  // keeps other users of this machine out
  std::filesystem::path log_;
  Process process_;
};

}  // namespace weigh
