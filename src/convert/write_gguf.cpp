#include "convert/write_gguf.h"

#include <algorithm>
#include <deque>
#include <set>

#include "codecs/codec.h"
#include "core/fingerprint.h"
#include "core/text.h"

#include <fmt/format.h>
#include <optional>
#include <vector>
#include "convert/importance.h"
#include "convert/job.h"
#include "convert/source_fingerprint.h"
#include "core/dtype.h"
#include "core/error.h"
#include "formats/checkpoint.h"
#include "io/output_file.h"
#include "model/model.h"
#include "recipe/layout.h"

namespace weigh {
namespace {

// What the encoders make of a fixed sample, so that a release with other encoders starts afresh.
std::uint64_t extend_with_encoders(std::uint64_t fingerprint, const GgufFile& file) {
  constexpr std::uint32_t kSampleValues = 4096;
  std::vector<float> values;
  std::vector<float> importance;
  for (std::uint32_t i = 1; i <= kSampleValues; ++i) {
    values.push_back(static_cast<float>(i * i * 7919 % 2003) / 1000 - 1);
    importance.push_back(static_cast<float>(1 + i % 7));
  }
  std::set<DType> types;
  for (const StoredTensor& tensor : file.tensors) types.insert(tensor.type);
  for (const DType type : types) {
    std::vector<std::byte> bytes(stored_bytes(type, kSampleValues));
    if (can_encode(type) && encode(type, values, bytes, importance))
      fingerprint = extend_fingerprint(fingerprint, bytes);
  }
  return fingerprint;
}

std::deque<OutputFile> open_outputs(const Model& model, const Importance& importance,
                                    std::span<const GgufFile> files, const WriteOptions& options) {
  std::vector<PlannedFile> planned;
  planned.reserve(files.size());
  for (const GgufFile& file : files) planned.push_back({file.path, file.header.file_bytes});
  require_room_for(planned, options.overwrite);
  const std::optional<std::uint64_t> source = source_fingerprint(model, options.revision);
  std::deque<OutputFile> outputs;
  for (const GgufFile& file : files) {
    std::optional<std::uint64_t> fingerprint;
    if (source)
      fingerprint = extend_with_encoders(
          extend_fingerprint(*source + importance.fingerprint(), file.header.bytes), file);
    outputs.emplace_back(file.path, file.header.file_bytes, options.overwrite, fingerprint);
  }
  return outputs;
}

}  // namespace

void require_convertible(const Model& model, const Layout& layout, std::span<const GgufFile> files) {
  for (const GgufFile& file : files) {
    for (std::size_t i = 0; i < file.tensors.size(); ++i) {
      require_convertible(model, layout.tensors[file.first_tensor + i], file.tensors[i].type);
    }
  }
}

WriteResult write_gguf_files(const Model& model, const Layout& layout, const Importance& importance,
                             std::span<const GgufFile> files, const WriteOptions& options) {
  std::deque<OutputFile> outputs = open_outputs(model, importance, files, options);
  std::vector<std::vector<Destination>> destinations(layout.tensors.size());
  for (std::size_t k = 0; k < files.size(); ++k) {
    std::size_t index = files[k].first_tensor;
    for (const StoredTensor& tensor : files[k].tensors)
      destinations[index++].push_back({&outputs[k], tensor.offset, tensor.type});
  }
  WriteResult result{.replaced_other_work = std::ranges::any_of(outputs, &OutputFile::replaced_other_work)};
  try {
    result.resumed_values = run_pipeline(model, layout, importance, destinations, options.run);
  } catch (const UnwritableValue&) {
    for (OutputFile& output : outputs) output.forget_progress();
    throw;
  } catch (const Error& error) {
    if (std::ranges::none_of(outputs, &OutputFile::progress)) throw;
    throw Error(error.kind(),
                fmt::format("{} The work so far is kept: the same command resumes it.", error.what()));
  }
  for (std::size_t k = 0; k < files.size(); ++k) {
    // Last, so that a partial file is no GGUF.
    outputs[k].write(0, std::as_bytes(std::span(files[k].header.bytes)));
    // All reach the disk first, so that they then appear together.
    outputs[k].save_progress(UINT64_MAX);
  }
  for (OutputFile& output : outputs) output.commit();
  return result;
}

}  // namespace weigh
