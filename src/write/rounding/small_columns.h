// Finds a layer's large inputs without running it. Training leaves the weights that multiply them small,
// most clearly in the value and up projections, and the other matrices behind the same norm share those
// inputs.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

// Under eight bits. The others lose too little to be worth reading the sample.
bool is_coarse(const Encoding& encoding);

// The model and layout must outlive it.
class SmallColumns {
 public:
  SmallColumns(const Model& model, const Layout& layout);

  // Raises the importance of each of `tensor`'s columns whose input seems to be large.
  void stress(const OutputTensor& tensor, std::span<float> importance) const;
  // What that reads of the model.
  std::vector<Piece> pieces(const OutputTensor& tensor) const;

 private:
  const View* witness_of(const OutputTensor& tensor) const;

  const Model& model_;
  const Layout& layout_;
  std::map<std::size_t, std::size_t> witnesses_;  // by the norm that feeds them, as indices into the layout
};

}  // namespace weigh
