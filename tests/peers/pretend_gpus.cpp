// A backend for ggml whose devices can only be listed. PRETEND_GPUS gives each as four words: card or
// integrated, the number of its backend, its id or a dash, and its free bytes.
#include <ggml-backend-impl.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <sstream>
#include <string>

namespace {

struct Gpu {
  std::string kind;
  std::size_t backend = 0;
  std::string id;
  std::size_t free = 0;
  ggml_backend_device device{};
};

const Gpu& gpu_of(ggml_backend_dev_t device) { return *static_cast<const Gpu*>(device->context); }

ggml_backend_device_i device_methods() {
  ggml_backend_device_i methods{};
  methods.get_name = methods.get_description = [](ggml_backend_dev_t) { return "pretended"; };
  methods.get_memory = [](ggml_backend_dev_t device, std::size_t* free, std::size_t* total) {
    *free = *total = gpu_of(device).free;
  };
  methods.get_type = [](ggml_backend_dev_t device) {
    return gpu_of(device).kind == "card" ? GGML_BACKEND_DEVICE_TYPE_GPU : GGML_BACKEND_DEVICE_TYPE_IGPU;
  };
  methods.get_props = [](ggml_backend_dev_t device, ggml_backend_dev_props* properties) {
    properties->device_id = gpu_of(device).id == "-" ? nullptr : gpu_of(device).id.c_str();
    properties->memory_free = gpu_of(device).free;
  };
  return methods;
}

}  // namespace

extern "C" ggml_backend_reg_t ggml_backend_init() {
  std::fputs("the pretended backend is loaded\n", stderr);
  static std::deque<Gpu> gpus;
  static std::array<ggml_backend_reg, 2> backends{};
  for (ggml_backend_reg& backend : backends) {
    backend.api_version = GGML_BACKEND_API_VERSION;
    backend.iface.get_name = [](ggml_backend_reg_t) { return "pretended"; };
    backend.iface.get_device_count = [](ggml_backend_reg_t) { return gpus.size(); };
    backend.iface.get_device = [](ggml_backend_reg_t, std::size_t index) { return &gpus[index].device; };
  }
  const char* listed = std::getenv("PRETEND_GPUS");
  std::istringstream words(listed == nullptr ? "" : listed);
  for (Gpu read; words >> read.kind >> read.backend >> read.id >> read.free;) {
    Gpu& gpu = gpus.emplace_back(read);
    gpu.device = {device_methods(), &backends.at(gpu.backend), &gpu};
  }
  return backends.data();
}
