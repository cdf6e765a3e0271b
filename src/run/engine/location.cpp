#include "location.h"

#include <fcntl.h>
#include <ggml-backend.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weigh::engine {
namespace {

namespace fs = std::filesystem;

// The folder of llama-server, which also holds any loadable backends: this program's, else that of the
// llama.cpp that it was built with.
fs::path llama_folder() {
  const fs::path own = own_program().parent_path();
  const fs::path built_with = LLAMA_PROGRAMS;
  std::error_code ignored;
  return !fs::exists(own / "llama-server", ignored) && fs::is_directory(built_with, ignored) ? built_with
                                                                                             : own;
}

}  // namespace

std::filesystem::path own_program() {
#ifdef __APPLE__
  std::uint32_t size = 0;
  ::_NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  ::_NSGetExecutablePath(path.data(), &size);
  return fs::canonical(path.c_str());
#else
  return fs::read_symlink("/proc/self/exe");
#endif
}

void load_backends() {
#ifdef O_PATH
  const int start = ::open(".", O_PATH | O_CLOEXEC);
#else
  const int start = ::open(".", O_RDONLY | O_CLOEXEC);
#endif
  const fs::path folder = llama_folder();
  fs::current_path(folder);
  ggml_backend_load_all();
  // llama.cpp would look again.
  if (ggml_backend_reg_count() == 0)
    throw std::runtime_error("no backend of llama.cpp in " + folder.string() + " runs on this machine");
  // A folder that cannot be opened holds no model either.
  if (start < 0) return;
  if (::fchdir(start) != 0) throw std::runtime_error("the current folder cannot be entered");
  ::close(start);
}

void run_server(char** arguments) {
  std::string name = "llama-server";
  std::string model;
  arguments[0] = name.data();
  for (char** word = arguments + 1; *word != nullptr; ++word) {
    if (std::string_view(word[-1]) != "--model" || !model.empty()) continue;
    model = fs::absolute(*word).string();
    *word = model.data();
  }
  const fs::path folder = llama_folder();
  fs::current_path(folder);
  ::execv((folder / name).c_str(), arguments);
  ::execvp(name.c_str(), arguments);
  throw std::runtime_error("llama-server is neither in " + folder.string() + " nor on PATH");
}

}  // namespace weigh::engine
