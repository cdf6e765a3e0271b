// Where the engine and the rest of llama.cpp are. ggml loads any backend that lies in the current folder,
// which may be a stranger's download, so both start from llama.cpp's own. Failures throw a
// std::runtime_error.
#pragma once

#include <filesystem>

namespace weigh::engine {

std::filesystem::path own_program();
void load_backends();
// Replaces this process. `arguments` are as main() takes them.
[[noreturn]] void run_server(char** arguments);

}  // namespace weigh::engine
