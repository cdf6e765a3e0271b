#include "read/model/schemes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/core/pattern.h"
#include "read/model/companions.h"

namespace weigh {
namespace {

struct Unpacked {
  Scheme scheme;
  std::uint64_t bits;
  Shape shape;
};

// The width of a compressed-tensors module: by name, by pattern, or else by its class.
class GroupWidths {
 public:
  explicit GroupWidths(const JsonNode& groups) {
    for (const std::string& key : groups.is_object() ? groups.keys() : std::vector<std::string>()) {
      const std::uint64_t bits = groups[key]["weights"]["num_bits"].count_or(0);
      if (groups.keys().size() == 1) by_class_ = bits;
      for (const JsonNode& target :
           by_class_ == bits ? std::vector<JsonNode>() : groups[key]["targets"].items()) {
        const std::string text = target.text();
        if (text.starts_with("re:"))
          by_pattern_.emplace_back(Pattern("^(?:" + text.substr(3) + ")", target.where()), bits);
        if (text == "Linear") by_class_ = bits;
        by_name_.emplace(text, bits);
      }
    }
  }

  std::uint64_t of(std::string_view module) const {
    if (const auto named = by_name_.find(module); named != by_name_.end()) return named->second;
    for (const auto& [pattern, bits] : by_pattern_) {
      if (pattern.is_found_in(module)) return bits;
    }
    return by_class_;
  }

 private:
  std::map<std::string, std::uint64_t, std::less<>> by_name_;
  std::vector<std::pair<Pattern, std::uint64_t>> by_pattern_;
  std::uint64_t by_class_ = 0;
};

struct Packed {
  const Checkpoint& checkpoint;
  const JsonNode& settings;
  const GroupWidths& widths;
  const Weight& weight;
  const StoredTensor& codes;
  std::string_view module;

  const StoredTensor* companion(std::initializer_list<std::string_view> endings) const {
    return find_companion(checkpoint, weight, endings);
  }
};

bool is_width(std::uint64_t bits) { return bits >= 1 && bits <= 8; }

std::uint64_t ratio(std::uint64_t dividend, std::uint64_t divisor) {
  return divisor == 0 ? 0 : dividend / divisor;
}

Shape with_row_length(Shape shape, std::uint64_t length) {
  shape.back() = length;
  return shape;
}

std::optional<Unpacked> gptq_or_awq(const Packed& packed) {
  const Shape& words = packed.codes.shape;
  const StoredTensor* scales = packed.companion({".scales"});
  if (words.size() != 2 || scales == nullptr || scales->shape.size() != 2) return std::nullopt;
  if (packed.codes.type == DType::kI16) return Unpacked{Scheme::kAwqGemv, 4, {words[0] * 4, words[1]}};
  const std::uint64_t outputs = scales->shape[1];
  if (words[1] != outputs) {
    if (words[0] == scales->shape[0]) return Unpacked{Scheme::kAwqGemv, 4, {words[0], words[1] * 8}};
    return Unpacked{Scheme::kAwq, ratio(words[1] * 32, outputs), {outputs, words[0]}};
  }
  std::uint64_t bits = packed.settings["bits"].count_or(0);
  if (const StoredTensor* zeros = packed.companion({".qzeros"}))
    bits = ratio(row_length(zeros->shape) * 32, outputs);
  if (const StoredTensor* groups = packed.companion({".g_idx"}); groups != nullptr && groups->bytes > 0) {
    bits = ratio(words[0] * 32, element_count(groups->shape));
  }
  return Unpacked{Scheme::kGptq, bits, {outputs, ratio(words[0] * 32, bits)}};
}

// Two E2M1 values in each byte, if there is a scale for each 16 or 32 of them.
std::optional<Unpacked> four_bit_floats(const Packed& packed, const StoredTensor& scales) {
  const Shape& stored = packed.codes.shape;
  const bool is_pairs = packed.codes.type == DType::kU8 || packed.codes.type == DType::kI8;
  if ((!is_pairs && packed.codes.type != DType::kF4) || row_count(scales.shape) != row_count(stored))
    return std::nullopt;
  const Shape shape = with_row_length(stored, stored.back() * (is_pairs ? 2 : 1));
  const std::uint64_t group = ratio(shape.back(), row_length(scales.shape));
  if (scales.type == DType::kF8_E4M3 && group == 16) return Unpacked{Scheme::kNvfp4, 4, shape};
  if ((scales.type == DType::kF8_E8M0 || scales.type == DType::kU8) && group == 32)
    return Unpacked{Scheme::kMxfp4, 4, shape};
  return std::nullopt;
}

std::optional<Unpacked> compressed_tensors(const Packed& packed) {
  const StoredTensor* scales = packed.companion({".weight_scale"});
  if (packed.codes.type != DType::kI32)
    return scales != nullptr ? four_bit_floats(packed, *scales) : std::nullopt;
  const std::uint64_t bits = packed.widths.of(packed.module);
  return Unpacked{Scheme::kPackedInt, bits,
                  with_row_length(packed.codes.shape, ratio(packed.codes.shape.back() * 32, bits))};
}

std::optional<Unpacked> mlx(const Packed& packed, const StoredTensor& scales) {
  const JsonNode own = packed.settings[packed.module];
  const std::uint64_t group = (own.is_object() ? own : packed.settings)["group_size"].count_or(0);
  const std::uint64_t inputs = checked_mul(row_length(scales.shape), group);
  const std::uint64_t bits = ratio(packed.codes.shape.back() * 32, inputs);
  const Scheme floats = bits == 8 ? Scheme::kMxfp8 : group == 16 ? Scheme::kNvfp4 : Scheme::kMxfp4;
  return Unpacked{scales.type == DType::kU8 ? floats : Scheme::kMlxAffine, bits,
                  with_row_length(packed.codes.shape, inputs)};
}

// The schemes that keep the weight's own name.
std::optional<Unpacked> named_weight(const Packed& packed) {
  const StoredTensor& codes = packed.codes;
  if (packed.companion({".absmax"}) != nullptr) return Unpacked{Scheme::kBitsandbytes4, 4, {codes.bytes * 2}};
  if (packed.companion({".SCB"}) != nullptr) return Unpacked{Scheme::kBitsandbytes8, 8, codes.shape};
  const StoredTensor* scales =
      packed.companion({"_scale_inv", "weight_scale", ".scales", ".scale", ".scale_weight", "proj_scale"});
  if (scales == nullptr) return Unpacked{Scheme::kPlain, 8, codes.shape};
  if (codes.type == DType::kU32) return mlx(packed, *scales);
  if (std::optional<Unpacked> floats = four_bit_floats(packed, *scales)) return floats;
  if (bits_per_value(codes.type) != 8) return std::nullopt;
  return Unpacked{scales->type == DType::kU8 ? Scheme::kMxfp8 : Scheme::kScaled, 8, codes.shape};
}

std::optional<Unpacked> mxfp4_blocks(const Packed& packed) {
  Shape shape = packed.codes.shape;
  if (shape.size() < 2 || shape.back() != 16) return std::nullopt;
  shape.pop_back();
  return Unpacked{Scheme::kMxfp4, 4, with_row_length(shape, shape.back() * 32)};
}

std::optional<Unpacked> exl2(const Packed& packed) {
  const StoredTensor* order = packed.companion({".q_invperm"});
  if (order == nullptr) return std::nullopt;
  return Unpacked{Scheme::kExl2, 0, {packed.codes.shape.back(), element_count(order->shape)}};
}

std::optional<Unpacked> exl3(const Packed& packed) {
  const Shape& tiles = packed.codes.shape;
  if (tiles.size() != 3) return std::nullopt;
  return Unpacked{Scheme::kExl3, tiles[2] / 16, {tiles[1] * 16, tiles[0] * 16}};
}

struct Form {
  std::string_view ending;
  std::string_view plain_ending;
  std::optional<Unpacked> (*unpack)(const Packed&);
};

constexpr auto kForms = std::to_array<Form>({
    {".qweight", ".weight", gptq_or_awq},
    {".weight_packed", ".weight", compressed_tensors},
    {".q_weight", ".weight", exl2},
    {".trellis", ".weight", exl3},
    {"_blocks", "", mxfp4_blocks},
    {".weight", ".weight", named_weight},
    {"", "", named_weight},
});

}  // namespace

std::string_view scheme_name(Scheme scheme) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"plain", "scaled", "GPTQ", "AWQ", "AWQ GEMV", "compressed-tensors", "bitsandbytes", "bitsandbytes",
       "MLX", "MXFP4", "MXFP8", "NVFP4", "EXL2", "EXL3"});
  static_assert(kNames.size() == static_cast<std::size_t>(Scheme::kExl3) + 1);
  return kNames[static_cast<std::size_t>(scheme)];
}

void unpack_shapes(Model& model) {
  const JsonNode settings = quantization_config(model);
  const GroupWidths widths(settings["config_groups"]);
  std::vector<std::string_view> unresolved;
  for (Weight& weight : model.weights) {
    const StoredTensor& codes = model.checkpoint.tensors[weight.tensor];
    const Form& form =
        *std::ranges::find_if(kForms, [&](const Form& row) { return codes.name.ends_with(row.ending); });
    if (weight.packing.companions.empty() && form.unpack == named_weight) continue;
    const std::string_view module =
        std::string_view(codes.name).substr(0, codes.name.size() - form.ending.size());
    std::optional<Unpacked> unpacked;
    if (!codes.shape.empty())
      unpacked = form.unpack({model.checkpoint, settings, widths, weight, codes, module});
    if (!unpacked || (!is_width(unpacked->bits) && unpacked->scheme != Scheme::kExl2)) {
      unresolved.push_back(codes.name);
      continue;
    }
    weight.name = std::string(module).append(form.plain_ending);
    weight.shape = std::move(unpacked->shape);
    weight.packing.scheme = unpacked->scheme;
    weight.packing.bits = unpacked->scheme == Scheme::kPlain ? 0 : static_cast<std::uint8_t>(unpacked->bits);
  }
  if (unresolved.empty()) return;
  model.checkpoint.warnings.push_back(
      fmt::format("Headers and config do not tell how {} packed tensors, such as {}, are packed, so too few "
                  "parameters are counted. "
                  "Keep the model's config.json and every shard beside them.",
                  unresolved.size(), unresolved.front()));
}

}  // namespace weigh
