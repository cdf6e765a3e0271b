#include <fmt/format.h>
#include <fmt/ranges.h>
#include <json/json.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "read/formats/checkpoint.h"
#include "read/formats/little_endian.h"
#include "read/formats/safetensors.h"

namespace weigh {

std::string write_safetensors_header(std::string_view format, std::span<StoredTensor> tensors) {
  // Widest first: the format allows no gaps, and loaders that map the file need aligned values.
  std::vector<StoredTensor*> order(tensors.size());
  std::ranges::transform(tensors, order.begin(), [](StoredTensor& tensor) { return &tensor; });
  std::ranges::stable_sort(order, std::greater(),
                           [](const StoredTensor* tensor) { return bits_per_value(tensor->type); });
  std::string text = fmt::format(R"({{"__metadata__":{{"format":"{}"}})", format);
  std::uint64_t end = 0;
  for (StoredTensor* tensor : order) {
    tensor->offset = std::exchange(end, checked_add(end, tensor->bytes));
    text += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                        Json::valueToQuotedString(tensor->name.c_str()), dtype_name(tensor->type),
                        fmt::join(tensor->shape, ","), tensor->offset, end);
  }
  text += '}';
  text.resize(round_up(text.size(), 8), ' ');
  std::string header;
  append_string(header, text);
  for (StoredTensor& tensor : tensors) tensor.offset += header.size();
  return header;
}

}  // namespace weigh
