// One tensor of any source, read without the rest.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/monitor.h"
#include "base/core/sizes.h"
#include "read/source/request.h"

namespace weigh {

struct TensorRequest {
  SourceRequest source;
  // A weight's name gives the values that it stands for, however they are packed. The name of any other
  // stored tensor, such as its scales, gives that one.
  std::string name;
  Monitor monitor;
};

struct TensorReport {
  Shape shape;
  DType type = DType::kF32;  // integers, booleans and F64 keep their own, since F32 would round them
  std::vector<std::byte> bytes;
  std::vector<std::string> warnings;
};

TensorReport read_tensor(const TensorRequest& request);

}  // namespace weigh
