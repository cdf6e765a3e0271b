#include "plan/recipe/encoding.h"

#include <array>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {

std::string encoding_name(const Encoding& encoding) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "MLX", "FP8", "block FP8", "integer", "GPTQ", "AWQ", "NF4", "NF4", "NVFP4", "integer"});
  if (encoding.method == Method::kPlain) return std::string(dtype_name(encoding.type));
  const std::string_view name = kNames[static_cast<std::size_t>(encoding.method)];
  return contains(name, "F") ? std::string(name) : fmt::format("{} {}-bit", name, encoding.bits);
}

std::string quant_state_text(const Shape& shape, const Encoding& encoding) {
  const std::string_view nested =
      R"(, "nested_blocksize": 256, "nested_dtype": "float32", "nested_offset": 0.0)";
  return fmt::format(R"({{"quant_type": "nf4", "blocksize": {}, "dtype": "{}", "shape": {}{}}})",
                     encoding.group, torch_name(encoding.type), format_shape(shape),
                     encoding.method == Method::kNestedNf4 ? nested : "");
}

std::vector<StoredTensor> stored_parts(const std::string& name, const Shape& shape,
                                       const Encoding& encoding) {
  std::vector<StoredTensor> parts;
  const auto add = [&](std::string_view ending, DType type, Shape sizes) {
    const std::uint64_t bytes = stored_bytes(type, element_count(sizes));
    parts.push_back({.name = ending.empty() ? name : name.substr(0, name.rfind('.') + 1).append(ending),
                     .shape = std::move(sizes),
                     .type = type,
                     .bytes = bytes});
  };
  const auto with_width = [&](std::uint64_t width) {
    Shape sizes = shape;
    sizes.back() = width;
    return sizes;
  };
  const std::uint64_t outputs = row_count(shape);
  const std::uint64_t inputs = row_length(shape);
  const std::uint64_t groups = encoding.group == 0 ? 1 : ceil_div(inputs, encoding.group);
  const auto words = [&](std::uint64_t codes) { return ceil_div(codes * encoding.bits, 32); };
  const bool is_nested = encoding.method == Method::kNestedNf4;
  switch (encoding.method) {
    case Method::kPlain:
      add("", encoding.type, shape);
      break;
    case Method::kMlx:
      add("weight", DType::kU32, with_width(words(inputs)));
      for (const char* ending : {"scales", "biases"}) add(ending, encoding.type, with_width(groups));
      break;
    case Method::kFp8:
      add("weight", DType::kF8_E4M3, shape);
      add("weight_scale", encoding.type, {outputs, 1});
      break;
    case Method::kW8a8:
      add("weight", DType::kI8, shape);
      add("weight_scale", encoding.type, {outputs, 1});
      break;
    case Method::kNvfp4:
      add("weight_packed", DType::kU8, {outputs, ceil_div(inputs, 2)});
      add("weight_scale", DType::kF8_E4M3, {outputs, groups});
      for (const char* ending : {"weight_global_scale", "input_global_scale"}) add(ending, DType::kF32, {1});
      break;
    case Method::kFp8Block:
      add("weight", DType::kF8_E4M3, shape);
      add("weight_scale_inv", DType::kF32, {ceil_div(outputs, encoding.group), groups});
      break;
    case Method::kInt:
      add("weight_packed", DType::kI32, {outputs, words(inputs)});
      add("weight_scale", encoding.type, {outputs, groups});
      add("weight_shape", DType::kI64, {2});
      break;
    case Method::kGptq:
    case Method::kAwq:
      add("qweight", DType::kI32,
          encoding.method == Method::kGptq ? Shape{words(inputs), outputs} : Shape{inputs, words(outputs)});
      add("scales", DType::kF16, {groups, outputs});
      add("qzeros", DType::kI32, {groups, words(outputs)});
      if (encoding.method == Method::kGptq) add("g_idx", DType::kI32, {inputs});
      break;
    case Method::kNf4:
    case Method::kNestedNf4:
      add("weight", DType::kU8, {ceil_div(outputs * inputs, 2), 1});
      add("weight.absmax", is_nested ? DType::kU8 : DType::kF32, {outputs * groups});
      if (is_nested) add("weight.nested_absmax", DType::kF32, {ceil_div(outputs * groups, 256)});
      if (is_nested) add("weight.nested_quant_map", DType::kF32, {256});
      add("weight.quant_map", DType::kF32, {16});
      add("weight.quant_state.bitsandbytes__nf4", DType::kU8, {quant_state_text(shape, encoding).size()});
  }
  return parts;
}

}  // namespace weigh
