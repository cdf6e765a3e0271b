// A GGUF of one layer of zeros, for timing the engine. The file lasts as long as this does.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/core/dtype.h"
#include "run/runner/engine.h"

namespace weigh {

inline constexpr std::uint64_t kBlankHeadLength = 128;

struct BlankLayer {
  std::uint64_t hidden = kBlankHeadLength;  // a multiple of that
  std::uint64_t feed_forward = kBlankHeadLength;
  std::uint64_t experts = 0;
  std::uint64_t experts_used = 0;
  DType type = DType::kQ4_0;

  // Those that one token passes through.
  std::uint64_t active_weights() const;
};

class BlankModel {
 public:
  explicit BlankModel(const BlankLayer& layer);
  BlankModel(const BlankModel&) = delete;
  BlankModel& operator=(const BlankModel&) = delete;
  ~BlankModel();

  const Runnable& runnable() const { return runnable_; }

 private:
  std::filesystem::path path_;
  Runnable runnable_;
};

}  // namespace weigh
