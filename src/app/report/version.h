// weigh --version: the release, and what it runs on here.
#pragma once

#include <string>

namespace weigh {

struct VersionReport {
  std::string version;
  std::string simd;
  std::string engine;        // its path; empty when there is none
  std::string engine_build;  // ggml's version and llama.cpp's commit, or why it does not start
};

// Starts the engine, if there is one, to ask it.
VersionReport describe_version();

}  // namespace weigh
