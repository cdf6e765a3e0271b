#include "app/report/version.h"

#include <vector>

#include "base/codecs/codec.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "run/runner/engine.h"

namespace weigh {

VersionReport describe_version() {
  VersionReport report{WEIGH_VERSION, std::string(simd_target_name()), find_engine()};
  if (report.engine.empty()) return report;
  try {
    const Engine engine({}, 1);
    std::vector<std::string_view> words = split(engine.build(), ' ');
    words.resize(2);
    report.engine_build = fmt::format("ggml {}, llama.cpp commit {}", words[0], words[1]);
  } catch (const Error&) {
    report.engine_build = "does not start: run weigh-build-engine again";
  }
  return report;
}

}  // namespace weigh
