// The tensors of a GGUF that llama-quantize leaves alone.
#pragma once

#include <string_view>

namespace weigh {

bool is_never_quantized(std::string_view architecture, std::string_view tensor);

}  // namespace weigh
