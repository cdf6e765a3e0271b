// One version of the model, run on a copy of some of llama.cpp's graph. A copy can start at any seam, stop at
// any node, and take other weights, and it stays on the device with whatever is added to it.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "graph.h"
#include "workspace.h"

namespace weigh::engine {

// Weights that stand in for the model's own, by name.
using Replacements = std::map<std::string, Tensors>;

// Puts the tensors that a graph starts from on the GPU, where they fit.
class Leaves {
 public:
  explicit Leaves(const Workspace& workspace) : workspace_(workspace) {}

  const Workspace& workspace() const { return workspace_; }
  ggml_tensor* place(ggml_tensor* leaf);
  // For packed::multiply.
  ggml_tensor* pack(const ggml_tensor* weight);
  // The positions, masks and caches, which another batch fills otherwise.
  void forget_all_but_weights();

 private:
  const Workspace& workspace_;
  std::map<const ggml_tensor*, Tensors> placed_;
  std::map<const ggml_tensor*, Tensors> packed_;
};

class Stream {
 public:
  // All arguments must outlive it.
  Stream(const Graph& graph, const Nodes& nodes, Leaves& leaves, const Replacements& replacements)
      : graph_(graph), nodes_(nodes), leaves_(leaves), replacements_(replacements) {}

  // `states` stand for that node, and nothing before it is run.
  void start_at(ggml_tensor* node, ggml_tensor* states);
  // Takes the other stream's value for a node.
  void follow(Stream& other, ggml_tensor* node);
  // Runs all up to the node, since a cache is written by nodes that no other uses.
  ggml_tensor* run_to(ggml_tensor* node);
  // As a packed weight takes it.
  ggml_tensor* narrowed(ggml_tensor* node);

 private:
  ggml_tensor* current(ggml_tensor* leaf) const;
  ggml_tensor* copy_of(ggml_tensor* tensor);

  const Graph& graph_;
  const Nodes& nodes_;
  Leaves& leaves_;
  const Replacements& replacements_;
  std::map<const ggml_tensor*, ggml_tensor*> copies_;
  std::map<const ggml_tensor*, ggml_tensor*> narrowed_;
  std::size_t next_ = 0;
};

}  // namespace weigh::engine
