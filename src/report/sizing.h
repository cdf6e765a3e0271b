// Turns a wish for a size, or a saved recipe, into each tensor's encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/plan.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/layout.h"
#include "recipe/saved_recipe.h"
#include "report/fit.h"
#include "search/allocation.h"

namespace weigh {

// At most one of these.
struct SizeRequest {
  std::optional<std::uint64_t> bytes;  // of the whole output
  std::optional<double> bits;          // for each weight, without the header
  SettingRequest setting;              // the most that its device holds

  bool names_device() const { return !setting.gpu.empty() || setting.vram_bytes; }
  bool is_given() const { return bytes || bits || names_device(); }
};

// The largest weights that fit, whatever their mix.
std::uint64_t weights_limit(const Model& model, const Setting& setting);

struct SizingProblem {
  const Model& model;
  const Layout& layout;
  std::vector<Menu> menus;
  std::uint64_t other_bytes = 0;  // headers and small files, at most

  std::uint64_t values() const;
};

// For the tensors. Throws if they cannot be made that small.
std::uint64_t size_budget(const SizingProblem& problem, const SizeRequest& request,
                          std::vector<std::string>& warnings);

std::vector<Encoding> encodings_from(const SavedRecipe& saved, const SizingProblem& problem);

// "4.25bpw"
std::string bits_label(double bits);

}  // namespace weigh
