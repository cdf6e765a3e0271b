#include "convert/job.h"

#include <algorithm>
#include <cmath>

#include "codecs/codec.h"
#include "convert/rows.h"
#include "core/units.h"

#include <fmt/format.h>
#include <span>
#include "convert/feedback.h"
#include "convert/rounding.h"
#include "core/dtype.h"
#include "core/sizes.h"
#include "formats/checkpoint.h"
#include "hub/refusal.h"
#include "model/model.h"
#include "model/view.h"
#include "recipe/layout.h"

namespace weigh {
namespace {

// Small enough to stay in a core's own cache between decoding and encoding.
constexpr std::uint64_t kStepValues = 32 * kKiB;
// A row is the least that is held in memory. The widest in released models has 65,536 values.
constexpr std::uint64_t kMaxRowValues = 16 * kMiB;

// A GGUF tensor that keeps its type keeps its bytes, whatever that type is.
const StoredTensor* verbatim_source(const Model& model, const OutputTensor& tensor, DType type) {
  if (model.checkpoint.format != Format::kGguf || model.checkpoint.is_big_endian) return nullptr;
  const StoredTensor& stored =
      model.checkpoint.tensors[model.weights[tensor.view.pieces.front().weight].tensor];
  return stored.type == type ? &stored : nullptr;
}

[[noreturn]] void explain_refusal(const OutputTensor& tensor, DType type, std::span<const float> values) {
  float largest = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) {
      throw UnwritableValue(
          fmt::format("tensor {} holds {}, so the model is damaged. Download or train it again.", tensor.name,
                      std::isnan(value) ? "NaN" : "an infinity"));
    }
    largest = std::max(largest, std::abs(value));
  }
  throw UnwritableValue(fmt::format(
      "tensor {0} holds a value of magnitude {1:g}, too large for {2}. Add --tensor-type {0}=BF16.",
      tensor.name, largest, dtype_name(type)));
}

// The job's rows in one type. Outputs that agree on the type share them.
struct Encoded {
  DType type;
  std::uint64_t row_bytes;
  std::span<std::byte> bytes;
};

std::vector<Encoded> plan_encodings(const Job& job) {
  std::vector<Encoded> encodings;
  std::uint64_t total = 0;
  for (const Destination& destination : job.destinations) {
    if (std::ranges::count(encodings, destination.type, &Encoded::type) > 0) continue;
    encodings.push_back(
        {destination.type, stored_bytes(destination.type, row_length(job.tensor->view.shape))});
    total += encodings.back().row_bytes * job.rows.count;
  }
  thread_local std::vector<std::byte> buffer;
  if (buffer.size() < total) buffer = std::vector<std::byte>(total);
  std::span<std::byte> unused = buffer;
  for (Encoded& encoding : encodings) {
    encoding.bytes = unused.first(encoding.row_bytes * job.rows.count);
    unused = unused.subspan(encoding.bytes.size());
  }
  return encodings;
}

void encode_job(const Model& model, const Importance& importance, const Job& job,
                std::span<const Encoded> encodings) {
  const View& view = job.tensor->view;
  const std::uint64_t width = row_length(view.shape);
  const std::uint64_t step = std::clamp<std::uint64_t>(
      importance.has_feedback() ? kFeedbackRows : kStepValues / width, 1, job.rows.count);
  const std::uint64_t rows_per_read = prefers_long_reads(model, view) ? job.rows.count : step;
  thread_local std::vector<float> floats;
  if (floats.size() < rows_per_read * width) floats = std::vector<float>(rows_per_read * width);

  const bool is_weighted = std::ranges::any_of(encodings, is_block_quantized, &Encoded::type);
  Guide guide = is_weighted ? importance.guide(*job.tensor, job.rows.first) : Guide();

  for (std::uint64_t done = 0; done < job.rows.count; done += step) {
    const std::uint64_t count = std::min(step, job.rows.count - done);
    if (done % rows_per_read == 0) {
      const std::uint64_t rows = std::min(rows_per_read, job.rows.count - done);
      read_view(model, view, {job.rows.first + done, rows}, std::span(floats).first(rows * width));
    }
    const auto values = std::span<const float>(floats).subspan(done % rows_per_read * width, count * width);
    for (const Encoded& encoding : encodings) {
      const auto bytes = encoding.bytes.subspan(done * encoding.row_bytes, count * encoding.row_bytes);
      if (!encode_rows(encoding.type, values, guide, bytes)) {
        explain_refusal(*job.tensor, encoding.type, values);
      }
    }
  }
}

}  // namespace

void require_convertible(const Model& model, const OutputTensor& tensor, DType type) {
  if (row_length(tensor.view.shape) > kMaxRowValues) {
    fail("tensor {} has rows of {} values, over the limit of {}. Check that the model is intact.",
         tensor.name, format_exact(row_length(tensor.view.shape)), format_exact(kMaxRowValues));
  }
  if (verbatim_source(model, tensor, type) != nullptr) return;
  if (!can_encode(type)) {
    fail_usage("weigh cannot write {}, the type chosen for {}. Choose another.", dtype_name(type),
               tensor.name);
  }
  for (const Piece& piece : tensor.view.pieces) require_readable(model, model.weights[piece.weight]);
}

void run_job(const Model& model, const Importance& importance, const Job& job) {
  const std::vector<Encoded> encodings = plan_encodings(job);
  std::vector<Encoded> computed;
  for (const Encoded& encoding : encodings) {
    if (const StoredTensor* stored = verbatim_source(model, *job.tensor, encoding.type)) {
      model.checkpoint.files[stored->file].source->read(stored->offset + job.rows.first * encoding.row_bytes,
                                                        encoding.bytes);
    } else {
      computed.push_back(encoding);
    }
  }
  if (!computed.empty()) encode_job(model, importance, job, computed);
  for (const Destination& destination : job.destinations) {
    const Encoded& encoding = *std::ranges::find(encodings, destination.type, &Encoded::type);
    destination.file->write(destination.offset + job.rows.first * encoding.row_bytes, encoding.bytes);
  }
}

}  // namespace weigh
