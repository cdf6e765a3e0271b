// Finds the tensors in a pickle that torch.save wrote.
//
// A tensor is a call such as _rebuild_tensor_v2(storage, offset, shape, strides, ...), and a storage the
// persistent id ("storage", class, key, device, count), whose bytes lie outside the pickle.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "read/formats/pickle.h"

namespace weigh {

inline constexpr std::size_t kMaxPickleDepth = 256;

struct PickledTensor {
  std::string name;  // the keys that lead to it, joined by dots
  DType type = DType::kUnknown;
  std::uint64_t item_bytes = 0;
  Shape shape;
  Shape strides;
  std::string storage;
  std::uint64_t first_item = 0;
};

struct PickledTensors {
  std::vector<PickledTensor> tensors;
  std::map<std::string, std::uint64_t, std::less<>> storage_bytes;  // by key
  std::vector<std::string> other_globals;                           // those that do more than rebuild tensors
};

PickledTensors find_pickled_tensors(const Pickle& pickle, const std::string& file_name);

}  // namespace weigh
