// The GPUs that llama.cpp spreads a model over.
#pragma once

#include <ggml-backend.h>

#include <vector>

namespace weigh::engine {

// Each card once, though several backends may show it. Without a card, the integrated GPUs of one backend.
const std::vector<ggml_backend_dev_t>& gpus();
// Null without a GPU.
ggml_backend_dev_t first_gpu();

}  // namespace weigh::engine
