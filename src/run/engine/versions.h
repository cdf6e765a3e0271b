// All that differs between the releases of llama.cpp that the engine builds with.
#pragma once

#include <llama-cpp.h>

#include <cstdint>
#include <span>

namespace weigh::engine {

template <typename Params>
void set_mapping(Params& params, bool maps) {
  if constexpr (requires { params.load_mode; }) {
    using Mode = decltype(params.load_mode);
    params.load_mode = maps ? Mode::LLAMA_LOAD_MODE_MMAP : Mode::LLAMA_LOAD_MODE_NONE;
  } else {
    params.use_mmap = maps;
  }
}

// Continues the one sequence at `position`.
inline bool decode(llama_context* context, std::span<llama_token> tokens, std::span<std::int8_t> wanted,
                   [[maybe_unused]] llama_pos position) {
#ifdef LLAMA_HAS_PROCESS
  const llama_batch_ext_ptr batch(llama_batch_ext_init(context));
  for (std::size_t i = 0; i < tokens.size(); ++i, ++position) {
    const std::int32_t index = llama_batch_ext_add_token(batch.get(), 0, tokens[i]);
    if (index < 0 || !llama_batch_ext_set_pos(batch.get(), index, &position) ||
        !llama_batch_ext_set_output_logits(batch.get(), index, wanted[i] != 0))
      return false;
  }
  return llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0;
#else
  llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<std::int32_t>(tokens.size()));
  batch.logits = wanted.data();
  return llama_decode(context, batch) == 0;
#endif
}

}  // namespace weigh::engine
