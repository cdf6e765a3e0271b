#include "write/rounding/rounding.h"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "base/codecs/codec.h"
#include "base/codecs/lattice.h"
#include "base/core/dtype.h"
#include "base/core/fingerprint.h"
#include "plan/recipe/encoding.h"
#include "write/rounding/codebook_feedback.h"
#include "write/rounding/descent.h"
#include "write/rounding/feedback.h"
#include "write/rounding/fitting.h"

namespace weigh {

std::span<const float> Guide::costs(std::size_t values) {
  if (width_ == 0) return {};
  const std::size_t known = costs_.size();
  costs_.resize(std::max(known, values));
  for (std::size_t at = known; at < values; at += width_) std::copy_n(costs_.data(), width_, &costs_[at]);
  return std::span(costs_).first(values);
}

std::vector<float> after_scaling(std::vector<float> costs, std::span<const float> scales) {
  for (std::size_t i = 0; i < std::min(costs.size(), scales.size()); ++i) costs[i] /= scales[i] * scales[i];
  return costs;
}

Guide guide_by(std::shared_ptr<const Factor> factor, std::span<const float> scales) {
  std::vector<float> costs = after_scaling(factor->costs, scales);
  if (!scales.empty()) factor = std::make_shared<Factor>(factor->with_columns_scaled(scales));
  return Guide(std::move(costs), std::move(factor));
}

bool encode_rows(DType type, std::span<const float> values, Guide& guide, std::span<std::byte> out) {
  if (!is_block_quantized(type) || is_ternary(type)) return encode(type, values, out);
  if (has_codebook(type) && guide.factor() != nullptr)
    return encode_with_feedback(type, values, *guide.factor(),
                                guide.effort == Guide::kThorough ? guide.descents() : 0, out);
  if (!encode(type, values, out, guide.costs(values.size()))) return false;
  if (guide.factor() == nullptr) return true;
  Lattice lattice = lattice_of(type, out);
  round_with_feedback(values, *guide.factor(), lattice);
  if (guide.descents() > 0 && has_leeway(type)) {
    descend(values, *guide.factor(), leeway_of(type, lattice, out), guide.descents(), lattice);
    set_lines(type, lattice, out);
  }
  set_codes(type, lattice.codes, out);
  return true;
}

bool round_rows(const Encoding& encoding, std::span<const float> values, std::size_t width, Guide& guide,
                std::span<float> out) {
  if (encoding.method != Method::kPlain) {
    const std::optional<Lattice> lattice = fit_rows(encoding, values, width, guide);
    if (lattice) lattice->decode(out);
    return lattice.has_value();
  }
  std::vector<std::byte> bytes(stored_bytes(encoding.type, values.size()));
  if (!encode_rows(encoding.type, values, guide, bytes)) return false;
  decode(encoding.type, bytes, out);
  return true;
}

std::uint64_t extend_with_encoders(std::uint64_t fingerprint, std::span<const Encoding> encodings,
                                   bool with_feedback) {
  constexpr std::uint32_t kSampleValues = 4096;
  constexpr std::size_t kFedBackWidth = 256;
  std::vector<float> values;
  std::vector<float> costs;
  for (std::uint32_t i = 1; i <= kSampleValues; ++i) {
    values.push_back(static_cast<float>(i * i * 7919 % 2003) / 1000 - 1);
    costs.push_back(static_cast<float>(1 + i % 7));
  }
  const std::size_t width = with_feedback ? kFedBackWidth : kSampleValues;
  Guide guide(costs);
  if (with_feedback) {
    Hessian hessian(width);
    hessian.add(values);
    const auto factor = std::make_shared<const Factor>(hessian.factor(hessian.single_pass_damping()));
    guide = Guide(factor->costs, factor);
  }
  std::vector<float> rounded(kSampleValues);
  std::vector<Encoding> seen;
  for (const Encoding& encoding : encodings) {
    if (std::ranges::count(seen, encoding) > 0 || !can_encode(encoding.type) ||
        (encoding.group > 0 && width % encoding.group != 0))
      continue;
    seen.push_back(encoding);
    if (round_rows(encoding, values, width, guide, rounded))
      fingerprint = extend_fingerprint(fingerprint, std::as_bytes(std::span(rounded)));
  }
  return fingerprint;
}

}  // namespace weigh
