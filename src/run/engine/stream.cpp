#include "stream.h"

#include <algorithm>

#include "packed_products.h"

namespace weigh::engine {

ggml_tensor* Leaves::place(ggml_tensor* leaf) {
  const auto [entry, is_new] = placed_.try_emplace(leaf, 1);
  Tensors& own = entry->second;
  if (is_new) {
    ggml_tensor* copy = ggml_set_name(ggml_dup_tensor(own.context.get(), leaf), leaf->name);
    if (workspace_.allocate_on_gpu(own)) {
      ggml_backend_buffer_set_usage(own.buffer.get(), is_weight(leaf->buffer)
                                                          ? GGML_BACKEND_BUFFER_USAGE_WEIGHTS
                                                          : GGML_BACKEND_BUFFER_USAGE_ANY);
      ggml_backend_tensor_set(copy, leaf->data, 0, ggml_nbytes(leaf));
    }
  }
  return own.buffer ? own.front() : leaf;
}

ggml_tensor* Leaves::pack(const ggml_tensor* weight) {
  if (!packed_.contains(weight)) packed_.emplace(weight, packed::pack_weight(*weight));
  return packed_.at(weight).front();
}

void Leaves::forget_all_but_weights() {
  std::erase_if(placed_, [](const auto& entry) { return !is_weight(entry.second.buffer.get()); });
}

void Stream::start_at(ggml_tensor* node, ggml_tensor* states) {
  copies_[node] = states;
  if (node->view_src != nullptr) copies_[node->view_src] = states;
  next_ = graph_.index_of(node) + 1;
}

void Stream::follow(Stream& other, ggml_tensor* node) {
  copies_[node] = other.run_to(node);
  if (node->view_src != nullptr) copies_[node->view_src] = other.copy_of(node->view_src);
}

ggml_tensor* Stream::run_to(ggml_tensor* node) {
  if (!copies_.contains(node)) {
    for (; next_ <= graph_.index_of(node); ++next_) nodes_.add(copy_of(graph_.nodes()[next_]));
  }
  return copy_of(node);
}

ggml_tensor* Stream::narrowed(ggml_tensor* node) {
  if (!narrowed_.contains(node)) narrowed_[node] = packed::narrow(nodes_.context.get(), copy_of(node));
  return narrowed_[node];
}

ggml_tensor* Stream::current(ggml_tensor* leaf) const {
  const auto found = replacements_.find(leaf->name);
  return found == replacements_.end() ? leaf : found->second.front();
}

ggml_tensor* Stream::copy_of(ggml_tensor* tensor) {
  if (tensor == nullptr) return nullptr;
  if (const auto found = copies_.find(tensor); found != copies_.end()) return found->second;
  ggml_tensor* copy = nullptr;
  if (packed::can_multiply(leaves_.workspace(), *tensor)) {
    copy = packed::multiply(nodes_.context.get(), *tensor, leaves_.pack(current(tensor->src[0])),
                            narrowed(tensor->src[1]), copy_of(tensor->src[2]));
  } else if (tensor->op != GGML_OP_NONE) {
    // Noted at once, since a cast is among its own sources.
    copies_[tensor] = copy = ggml_dup_tensor(nodes_.context.get(), tensor);
    *copy = *tensor;
    copy->buffer = nullptr;
    copy->data = copy->extra = nullptr;
    copy->flags &= ~GGML_TENSOR_FLAG_OUTPUT;
    for (ggml_tensor*& source : copy->src) source = copy_of(source);
    copy->view_src = copy_of(tensor->view_src);
  } else if (ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE &&
             (tensor->flags & GGML_TENSOR_FLAG_INPUT) == 0) {
    // Only room, which some node fills.
    copy = ggml_dup_tensor(nodes_.context.get(), tensor);
  } else {
    copy = leaves_.place(current(tensor));
  }
  return copies_[tensor] = copy;
}

}  // namespace weigh::engine
