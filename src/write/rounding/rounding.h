// Rounds whole rows of a matrix to any encoding, as well as what is known of its inputs allows.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/core/dtype.h"
#include "plan/recipe/encoding.h"
#include "write/rounding/hessian.h"

namespace weigh {

// Steers the rounding of one matrix.
class Guide {
 public:
  // `columns` is empty, or what an error in each costs. `factor` may be null.
  explicit Guide(std::vector<float> columns = {}, std::shared_ptr<const Factor> factor = nullptr)
      : width_(columns.size()), costs_(std::move(columns)), factor_(std::move(factor)) {}

  // One for each of that many values; empty when all count alike.
  std::span<const float> costs(std::size_t values);
  const Factor* factor() const { return factor_.get(); }
  const std::shared_ptr<const Factor>& shared_factor() const { return factor_; }
  int descents() const { return factor_ ? effort : 0; }

  // In passes of descent, each of which takes twice as long as feedback. A second lowers the error by about
  // 2%, and a third by a quarter of that. The codebook types gain less, and descend only when thorough.
  enum : std::uint8_t { kHurried = 0, kUsual = 1, kThorough = 2 } effort = kUsual;
  float global_scale = 1;  // NVFP4's

 private:
  std::size_t width_;
  std::vector<float> costs_;
  std::shared_ptr<const Factor> factor_;
};

// A column that is scaled up gets inputs that are scaled down. `scales` may be empty.
std::vector<float> after_scaling(std::vector<float> costs, std::span<const float> scales);
Guide guide_by(std::shared_ptr<const Factor> factor, std::span<const float> scales);

// Both return false if a value is NaN, infinite or too large.
[[nodiscard]] bool encode_rows(DType type, std::span<const float> values, Guide& guide,
                               std::span<std::byte> out);
// Gives what the stored rows would decode to.
[[nodiscard]] bool round_rows(const Encoding& encoding, std::span<const float> values, std::size_t width,
                              Guide& guide, std::span<float> out);

// Adds what the encoders make of a fixed sample, so that a release with other encoders starts afresh.
std::uint64_t extend_with_encoders(std::uint64_t fingerprint, std::span<const Encoding> encodings,
                                   bool with_feedback = false);

}  // namespace weigh
