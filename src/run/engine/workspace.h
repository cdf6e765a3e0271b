// Where the engine's own graphs run: on the first GPU as far as its memory goes, and on the CPU. Failures
// throw a std::runtime_error.
#pragma once

#include <ggml-cpp.h>

#include <cstddef>
#include <vector>

namespace weigh::engine {

// Tensors with memory of their own.
struct Tensors {
  explicit Tensors(std::size_t count);

  ggml_tensor* front() const { return ggml_get_first_tensor(context.get()); }

  ggml_context_ptr context;
  ggml_backend_buffer_ptr buffer;  // null until they are allocated
};

class Workspace {
 public:
  explicit Workspace(int threads);

  bool has_gpu() const { return has_gpu_; }
  // Whether products go through packed_products.h.
  bool packs_products() const { return packs_products_; }
  // False, and nothing is allocated, unless the GPU has room to spare for them.
  bool allocate_on_gpu(Tensors& tensors) const;
  // Filled with zeros, on the GPU if they fit.
  void allocate(Tensors& tensors) const;
  // A batch's graph of up to that many nodes needs one of these.
  ggml_backend_sched_ptr scheduler(std::size_t nodes) const;

 private:
  std::vector<ggml_backend_ptr> backends_;  // the CPU is the last
  bool has_gpu_;
  bool packs_products_;
};

// The nodes of one graph, which have memory only once a scheduler has allocated them.
struct Nodes {
  explicit Nodes(std::size_t count);

  void add(ggml_tensor* node) const { ggml_build_forward_expand(graph, node); }
  void allocate(ggml_backend_sched* scheduler) const;
  void compute(ggml_backend_sched* scheduler) const;

  ggml_context_ptr context;
  ggml_cgraph* graph;
};

void allocate_on_host(Tensors& tensors);
bool is_weight(ggml_backend_buffer_t buffer);

}  // namespace weigh::engine
