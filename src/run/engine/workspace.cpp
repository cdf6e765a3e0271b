#include "workspace.h"

#include <algorithm>
#include <stdexcept>

#include "devices.h"
#include "integer_product.h"

namespace weigh::engine {
namespace {

// For the nodes of a batch.
constexpr std::size_t kSpareGpuBytes = std::size_t{2} << 30;

void require_memory(bool has_it) {
  if (!has_it) throw std::runtime_error("there is not enough memory for a layer's statistics");
}

}  // namespace

Tensors::Tensors(std::size_t count) : context(ggml_init({count * ggml_tensor_overhead(), nullptr, true})) {}

Nodes::Nodes(std::size_t count)
    : context(ggml_init(
          {count * ggml_tensor_overhead() + ggml_graph_overhead_custom(count, false), nullptr, true})),
      graph(ggml_new_graph_custom(context.get(), count, false)) {}

void Nodes::allocate(ggml_backend_sched* scheduler) const {
  ggml_backend_sched_reset(scheduler);
  require_memory(ggml_backend_sched_alloc_graph(scheduler, graph));
}

void Nodes::compute(ggml_backend_sched* scheduler) const {
  if (ggml_backend_sched_graph_compute(scheduler, graph) != GGML_STATUS_SUCCESS)
    throw std::runtime_error("it cannot run the model");
}

Workspace::Workspace(int threads)
    : has_gpu_(first_gpu() != nullptr), packs_products_(!has_gpu_ && packed::is_supported()) {
  std::vector<ggml_backend_dev_t> devices;
  if (has_gpu_) devices.push_back(first_gpu());
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    if (ggml_backend_dev_type(ggml_backend_dev_get(i)) == GGML_BACKEND_DEVICE_TYPE_ACCEL)
      devices.push_back(ggml_backend_dev_get(i));
  }
  devices.push_back(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
  for (ggml_backend_dev_t device : devices) {
    ggml_backend_t backend = backends_.emplace_back(ggml_backend_dev_init(device, nullptr)).get();
    require_memory(backend != nullptr);
    void* set_threads =
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
    if (set_threads != nullptr) reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend, threads);
  }
}

bool Workspace::allocate_on_gpu(Tensors& tensors) const {
  if (!has_gpu_) return false;
  std::size_t free = 0;
  std::size_t total = 0;
  ggml_backend_dev_memory(first_gpu(), &free, &total);
  std::size_t bytes = std::min(kSpareGpuBytes, total / 3);
  ggml_context* context = tensors.context.get();
  for (ggml_tensor* at = ggml_get_first_tensor(context); at != nullptr;
       at = ggml_get_next_tensor(context, at))
    bytes += ggml_nbytes(at);
  if (bytes <= free) tensors.buffer.reset(ggml_backend_alloc_ctx_tensors(context, backends_.front().get()));
  return tensors.buffer != nullptr;
}

void allocate_on_host(Tensors& tensors) {
  tensors.buffer.reset(
      ggml_backend_alloc_ctx_tensors_from_buft(tensors.context.get(), ggml_backend_cpu_buffer_type()));
  require_memory(tensors.buffer != nullptr);
}

bool is_weight(ggml_backend_buffer_t buffer) {
  return buffer != nullptr && ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

void Workspace::allocate(Tensors& tensors) const {
  if (tensors.front() == nullptr) return;
  if (!allocate_on_gpu(tensors)) allocate_on_host(tensors);
  ggml_backend_buffer_clear(tensors.buffer.get(), 0);
}

ggml_backend_sched_ptr Workspace::scheduler(std::size_t nodes) const {
  std::vector<ggml_backend_t> backends(backends_.size());
  std::ranges::transform(backends_, backends.begin(), &ggml_backend_ptr::get);
  // A weight that the GPU has no room for is not copied there for each batch.
  return ggml_backend_sched_ptr(ggml_backend_sched_new(backends.data(), nullptr,
                                                       static_cast<int>(backends.size()), nodes,
                                                       /*parallel=*/false, /*op_offload=*/false));
}

}  // namespace weigh::engine
