#include "taps.h"

#include <ggml-backend.h>

#include <cstdlib>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

namespace weigh::engine {
namespace {

// The scheduler calls its copy of a weight "CUDA0#NAME#0".
std::string weight_name(const ggml_tensor& weight) {
  const std::string name = weight.name;
  const std::size_t start = name.find('#') + 1;
  return name.substr(start, name.find('#', start) - start);
}

// Without gaps, from any device.
template <typename Item>
void gather(const ggml_tensor& tensor, std::vector<Item>& items) {
  items.resize(ggml_nelements(&tensor));
  if (ggml_is_contiguous(&tensor))
    return ggml_backend_tensor_get(&tensor, items.data(), 0, ggml_nbytes(&tensor));
  std::vector<char> whole(ggml_nbytes(&tensor));
  ggml_backend_tensor_get(&tensor, whole.data(), 0, whole.size());
  const auto [width, height, depth, batch] = tensor.ne;
  for (std::int64_t row = 0; row < height * depth * batch; ++row) {
    const std::size_t start = row % height * tensor.nb[1] + row / height % depth * tensor.nb[2] +
                              row / height / depth * tensor.nb[3];
    for (std::int64_t column = 0; column < width; ++column)
      std::memcpy(&items[row * width + column], &whole[start + column * tensor.nb[0]], sizeof(Item));
  }
}

}  // namespace

bool Taps::wants(const ggml_tensor& node) {
  const bool is_product = node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID;
  if (!is_product && node.op != GGML_OP_GET_ROWS) return false;
  if (node.src[0]->op == GGML_OP_NONE) weights_[node.src[0]->name].insert(node.src[0]);
  return is_product && node.src[1]->type == GGML_TYPE_F32 && ggml_nelements(node.src[1]) > 0 &&
         observed_.contains(weight_name(*node.src[0]));
}

void Taps::send_inputs(const ggml_tensor& node) {
  const ggml_tensor& input = *node.src[1];
  const std::string name = weight_name(*node.src[0]);
  Inputs header{name.size(),
                static_cast<std::uint64_t>(input.ne[0]),
                static_cast<std::uint64_t>(ggml_nrows(&input)),
                static_cast<std::uint64_t>(node.src[0]->ne[2]),
                1,
                last_input_ == &input ? 1U : 0U};
  std::vector<std::int32_t> matrices(header.rows);
  if (node.op == GGML_OP_MUL_MAT_ID) {
    gather(*node.src[2], matrices);
    header.uses = matrices.size() / header.rows;
  } else {
    for (std::size_t row = 0; row < matrices.size(); ++row)
      matrices[row] = static_cast<std::int32_t>(row / input.ne[1] % header.matrices);
  }
  rows_.clear();
  if (header.is_repeated == 0) gather(input, rows_);
  last_input_ = &input;
  channel_.send(Message::kInputs,
                {bytes_of(header), name, bytes_of_all(std::span(matrices)), bytes_of_all(std::span(rows_))});
  std::string answer;
  if (Channel::receive(answer) != Message::kGoOn) std::_Exit(1);
  std::string_view rest = answer;
  if (const auto sum = take<std::uint64_t>(rest); sum != 0) squares_.add(sum, rows_, input.ne[0]);
}

void Taps::replace(const std::string& name, std::size_t offset, std::string_view bytes) const {
  const auto found = weights_.find(name);
  // The graph does not use it, so that changing it changes nothing.
  if (found == weights_.end()) return;
  for (ggml_tensor* weight : found->second) {
    if (offset + bytes.size() > ggml_nbytes(weight)) throw std::runtime_error("too many bytes for " + name);
    ggml_backend_tensor_set(weight, bytes.data(), offset, bytes.size());
  }
}

}  // namespace weigh::engine
