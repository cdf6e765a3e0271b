// ggml's own encoders and decoders, loaded from the llama.cpp installation that WEIGH_PEER_LLAMA names.
#pragma once

#include <dlfcn.h>

#include <cctype>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string>

#include "base/core/dtype.h"

namespace weigh {

inline constexpr const char* kNoPeers =
    "WEIGH_PEER_LLAMA is not set: it names the folder that holds lib/libggml-base.so";

inline bool have_ggml() { return std::getenv("WEIGH_PEER_LLAMA") != nullptr; }

template <class Function>
Function* ggml_function(const std::string& name) {
  const char* peers = std::getenv("WEIGH_PEER_LLAMA");
  if (peers == nullptr) throw std::runtime_error(kNoPeers);
  static void* const library = dlopen((std::string(peers) + "/lib/libggml-base.so").c_str(), RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name.c_str()) : nullptr;
  if (function == nullptr)
    throw std::runtime_error("cannot load " + name + " from WEIGH_PEER_LLAMA/lib/libggml-base.so");
  return reinterpret_cast<Function*>(function);
}

// The values are one row.
inline void ggml_encode(DType type, std::span<const float> values, std::span<std::byte> out,
                        std::span<const float> importance = {}) {
  using Quantize = std::size_t(int type, const float* values, void* out, std::int64_t first,
                               std::int64_t rows, std::int64_t row_values, const float* importance);
  static auto* const quantize = ggml_function<Quantize>("ggml_quantize_chunk");
  quantize(dtype_info(type).ggml_id, values.data(), out.data(), 0, 1, std::ssize(values),
           importance.empty() ? nullptr : importance.data());
}

inline void ggml_decode(DType type, std::span<const std::byte> bytes, std::span<float> out) {
  std::string name = "dequantize_row_";
  for (const char letter : dtype_name(type))
    name += letter == 'K' ? letter : static_cast<char>(std::tolower(letter));
  if (type == DType::kF16) name = "ggml_fp16_to_fp32_row";
  if (type == DType::kBF16) name = "ggml_bf16_to_fp32_row";
  ggml_function<void(const void*, float*, std::int64_t)>(name)(bytes.data(), out.data(), std::ssize(out));
}

}  // namespace weigh
