// The projectors of a run. All quants of a model share one, so a later run may find it written.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/quantize/request.h"
#include "plan/recipe/draft.h"
#include "read/source/source.h"
#include "write/convert/write_outputs.h"

namespace weigh {

class Projectors {
 public:
  Projectors(const QuantizeRequest& request, const Source& source) : request_(request), source_(source) {}

  // Plans the one for `draft`, a GGUF that goes to `model_path`. Throws if another file has its name.
  void plan(const Draft& draft, const std::filesystem::path& model_path, std::vector<std::string>& warnings);
  // Null if a model of that target has none.
  const Output* of(const Target& target) const;

  // Those that this run has to write.
  const std::vector<Conversion>& conversions() const { return conversions_; }
  // Removes the weights that they hold.
  void keep_from(std::vector<DroppedTensor>& dropped) const;

 private:
  bool is_written(const Output& output) const;

  const QuantizeRequest& request_;
  const Source& source_;
  std::map<std::string_view, std::optional<Output>> outputs_;  // by their own targets
  std::vector<Conversion> conversions_;
};

// For a quant that is written already. Gives the projector's path; if that fails, nothing and a warning.
std::string write_projector_beside(const std::filesystem::path& model_path, const QuantizeRequest& request,
                                   const Source& source, std::vector<std::string>& warnings);

}  // namespace weigh
