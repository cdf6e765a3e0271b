#include "convert/rows.h"

#include "codecs/codec.h"
#include "core/error.h"
#include "model/census.h"

namespace weigh {
namespace {

const StoredTensor& stored(const Model& model, const Piece& piece) {
  return model.checkpoint.tensors[model.weights[piece.weight].tensor];
}

ByteRange range_of(const StoredTensor& tensor, const Piece& piece) {
  const std::uint64_t row_bytes = stored_bytes(tensor.type, row_length(tensor.shape));
  return {tensor.offset + piece.first_row * row_bytes, piece.rows * row_bytes};
}

}  // namespace

void require_readable(const Model& model, const Weight& weight) {
  const StoredTensor& tensor = model.checkpoint.tensors[weight.tensor];
  const bool is_in_order =
      tensor.placement != Placement::kOpaque && !model.checkpoint.strides.contains(tensor.name);
  if (!is_in_order || model.checkpoint.is_big_endian) {
    fail("tensor {} is {}, which weigh cannot decode. Save the model as safetensors first.", weight.name,
         is_in_order                              ? "big-endian"
         : tensor.placement == Placement::kOpaque ? "compressed"
                                                  : "a strided view");
  }
  if (can_decode(tensor.type) && weight.packing.scheme == Scheme::kPlain) return;
  fail("tensor {} is stored as {}, which weigh cannot decode. Start from the model's 16-bit weights.",
       weight.name, storage_name(model, weight));
}

void read_rows(const Model& model, const Piece& piece, std::span<float> out) {
  const StoredTensor& tensor = stored(model, piece);
  const ByteSource& source = *model.checkpoint.files[tensor.file].source;
  const ByteRange range = range_of(tensor, piece);
  if (tensor.type == DType::kF32) {
    source.read(range.offset, std::as_writable_bytes(out));
    return;
  }
  thread_local std::vector<std::byte> buffer;
  if (buffer.size() < range.length) buffer.resize(range.length);
  const std::span<std::byte> bytes(buffer.data(), range.length);
  source.read(range.offset, bytes);
  decode(tensor.type, bytes, out);
}

std::uint64_t prefetch_rows(const Model& model, const Piece& piece, std::vector<Lease>& leases) {
  const StoredTensor& tensor = stored(model, piece);
  const ByteRange range = range_of(tensor, piece);
  leases.push_back(model.checkpoint.files[tensor.file].source->prefetch(range));
  return range.length;
}

}  // namespace weigh
