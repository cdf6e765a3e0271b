#include "plan/recipe/overrides.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {

bool TypeOverride::suits(const Target& target) const {
  if (!target.is_folder()) return mlx_bits == 0;
  return target.method == Method::kMlx && (mlx_bits > 0 || std::ranges::count(kFloatTypes, type) > 0);
}

TypeOverride parse_type_override(std::string_view text) {
  const std::size_t sign = text.rfind('=');
  const std::string name = sign == std::string_view::npos ? "" : to_lower(trim(text.substr(sign + 1)));
  const Target* folder = find_folder_target(name.starts_with("mlx") ? name : "mlx-" + name);
  const auto type = folder != nullptr ? DType::kF32 : dtype_from_name(to_upper(name));
  if (sign == 0 || !type || dtype_info(*type).ggml_id == kNoGgmlId) {
    fail_usage(
        "--tensor-type '{}' is not a pattern and one of ggml's types or MLX's widths. Write it as in "
        "ffn_down=Q6_K or down_proj=6bit.",
        text);
  }
  return {std::string(text), Pattern(trim(text.substr(0, sign)), "--tensor-type", ErrorKind::kUsage), *type,
          folder != nullptr ? folder->bits : std::uint8_t{0}};
}

const TypeOverride* find_override(std::span<const TypeOverride> overrides, const Target& target,
                                  const OutputTensor& tensor) {
  const auto found = std::ranges::find_if(overrides, [&](const TypeOverride& wish) {
    return wish.suits(target) &&
           (wish.pattern.is_found_in(tensor.name) || wish.pattern.is_found_in(tensor.measured_name()));
  });
  return found == overrides.end() || tensor.fixed_type ? nullptr : &*found;
}

std::string idle_override_warning(const TypeOverride& wish) {
  return fmt::format(
      "--tensor-type {} changes no tensor. --dry-run lists their names; norms, biases and routers keep their "
      "type.",
      wish.text);
}

}  // namespace weigh
