#include "read/formats/onnx.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/formats/protobuf.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

// Field numbers, from onnx.proto.
// clang-format off
enum ModelField : std::uint8_t { kProducerName = 2, kProducerVersion = 3, kModelGraph = 7 };
enum GraphField : std::uint8_t { kNode = 1, kInitializer = 5, kSparseInitializer = 15 };
enum NodeField : std::uint8_t { kAttribute = 5 };
enum AttributeField : std::uint8_t { kSubgraph = 6, kSubgraphs = 11 };
enum EntryField : std::uint8_t { kKey = 1, kValue = 2 };
enum TensorField : std::uint8_t {
  kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kStringData = 6, kInt64Data = 7, kName = 8,
  kRawData = 9, kDoubleData = 10, kUint64Data = 11, kExternalData = 13, kDataLocation = 14,
};

// By TensorProto.DataType. Strings, 128-bit complex numbers and 4-bit integers have no DType.
constexpr std::array kTypes = {
    DType::kUnknown, DType::kF32, DType::kU8, DType::kI8, DType::kU16, DType::kI16, DType::kI32, DType::kI64,
    DType::kUnknown, DType::kBool, DType::kF16, DType::kF64, DType::kU32, DType::kU64, DType::kC64,
    DType::kUnknown, DType::kBF16, DType::kF8_E4M3, DType::kF8_E4M3FNUZ, DType::kF8_E5M2, DType::kF8_E5M2FNUZ,
    DType::kUnknown, DType::kUnknown, DType::kF4, DType::kF8_E8M0};
// clang-format on

class OnnxReader {
 public:
  explicit OnnxReader(WeightFile file)
      : reader_(*file.source, "ONNX model", "Download it again."),
        checkpoint_{Format::kOnnx, {std::move(file)}} {}

  Checkpoint read(FileSet& files) {
    bool has_graph = false;
    for (ByteRange rest{0, reader_.source().size()}; rest.length > 0;) {
      const ProtobufField field = reader_.take_field(rest);
      if (field.number == kProducerName)
        checkpoint_.metadata.set("producer_name", MetadataValue::string(reader_.text(field)));
      if (field.number == kProducerVersion)
        checkpoint_.metadata.set("producer_version", MetadataValue::string(reader_.text(field)));
      if (field.number == kModelGraph) read_graph(field.payload, 0);
      has_graph |= field.number == kModelGraph;
    }
    if (!has_graph) reader_.damaged("it has no graph");
    checkpoint_.files.front().header_bytes = reader_.source().size() - inline_bytes_;
    open_external_files(files);
    if (sparse_count_ > 0) {
      checkpoint_.warnings.push_back(fmt::format("{} has {} sparse initializers, which are not counted.",
                                                 reader_.source().name(), sparse_count_));
    }
    return std::move(checkpoint_);
  }

 private:
  void read_graph(ByteRange rest, int depth) {
    if (depth > kMaxOnnxGraphDepth) {
      fail("{} nests graphs deeper than the limit of {}. Check that the file is intact.",
           reader_.source().name(), kMaxOnnxGraphDepth);
    }
    while (rest.length > 0) {
      const ProtobufField field = reader_.take_field(rest);
      if (field.number == kNode) read_node(field.payload, depth);
      if (field.number == kInitializer) read_tensor(field.payload);
      if (field.number == kSparseInitializer) ++sparse_count_;
    }
  }

  void read_node(ByteRange rest, int depth) {
    while (rest.length > 0) {
      ProtobufField attribute = reader_.take_field(rest);
      while (attribute.number == kAttribute && attribute.payload.length > 0) {
        const ProtobufField field = reader_.take_field(attribute.payload);
        if (field.number == kSubgraph || field.number == kSubgraphs) read_graph(field.payload, depth + 1);
      }
    }
  }

  void read_dims(ProtobufField field, Shape& shape) {
    while (field.payload.length > 0) {
      shape.push_back(reader_.take_varint(field.payload));
      if (shape.size() > kMaxRank || shape.back() > INT64_MAX)
        reader_.damaged("a tensor has an impossible shape");
    }
  }

  void read_entry(ByteRange rest, std::map<std::string, std::string>& entries) {
    std::string key;
    std::string value;
    while (rest.length > 0) {
      const ProtobufField field = reader_.take_field(rest);
      if (field.number == kKey) key = reader_.text(field);
      if (field.number == kValue) value = reader_.text(field);
    }
    entries[key] = value;
  }

  // Only raw bytes and one packed run of floats are plain values; the rest are varints or strings.
  static void add_inline_data(const ProtobufField& field, StoredTensor& tensor) {
    const bool is_plain =
        field.number == kRawData || field.number == kFloatData || field.number == kDoubleData;
    if (!is_plain || tensor.bytes > 0) tensor.placement = Placement::kOpaque;
    if (tensor.bytes == 0) tensor.offset = field.payload.offset;
    tensor.bytes += field.payload.length;
  }

  void read_tensor(ByteRange rest) {
    if (checkpoint_.tensors.size() == kMaxTensors) {
      fail("{} is over the limit of {} tensors. Check that the file is intact.", reader_.source().name(),
           format_exact(kMaxTensors));
    }
    StoredTensor tensor;
    std::map<std::string, std::string> external;
    bool is_external = false;
    while (rest.length > 0) {
      const ProtobufField field = reader_.take_field(rest);
      if (field.number == kDims) read_dims(field, tensor.shape);
      if (field.number == kDataType && field.value < kTypes.size()) tensor.type = kTypes[field.value];
      if (field.number == kName) tensor.name = reader_.text(field);
      if (field.number == kExternalData) read_entry(field.payload, external);
      if (field.number == kDataLocation) is_external = field.value == 1;
      if (field.number >= kFloatData && field.number <= kUint64Data && field.number != kName)
        add_inline_data(field, tensor);
    }
    inline_bytes_ += tensor.bytes;
    const std::uint64_t needed = stored_bytes(tensor.type, element_count(tensor.shape));
    if (is_external) place_outside(tensor, external, needed);
    if (tensor.type == DType::kUnknown) tensor.placement = Placement::kOpaque;
    if (tensor.placement == Placement::kDense && tensor.bytes != needed) {
      reader_.damaged(
          fmt::format("tensor {} has {} bytes, but its shape needs {}", tensor.name, tensor.bytes, needed));
    }
    // The two branches of an If may use the same names.
    if (const std::uint64_t use = ++uses_of_name_[tensor.name]; use > 1)
      tensor.name += fmt::format("#{}", use);
    checkpoint_.tensors.push_back(std::move(tensor));
  }

  void place_outside(StoredTensor& tensor, std::map<std::string, std::string>& entries,
                     std::uint64_t needed) {
    const auto offset = entries.contains("offset") ? parse_unsigned(entries["offset"]) : 0;
    const auto length = entries.contains("length") ? parse_unsigned(entries["length"]) : needed;
    std::string_view location = entries["location"];
    if (location.starts_with("./")) location.remove_prefix(2);
    if (!offset || !length || location.empty())
      reader_.damaged(fmt::format("tensor {} does not say where its data is", tensor.name));
    const auto [file, is_new] = external_files_.try_emplace(std::string(location), checkpoint_.files.size());
    if (is_new) checkpoint_.files.push_back({folder_of(checkpoint_.files.front().path) + file->first});
    tensor.file = file->second;
    tensor.offset = *offset;
    tensor.bytes = *length;
    // Exporters point tied weights at the same bytes.
    const bool is_alias = *length > 0 && !external_ranges_.insert({tensor.file, *offset, *length}).second;
    tensor.placement = is_alias && *length == needed ? Placement::kAlias : Placement::kDense;
  }

  void open_external_files(FileSet& files) {
    if (external_files_.empty()) return;
    std::vector<FileRequest> requests;
    for (const WeightFile& file : std::span(checkpoint_.files).subspan(1)) requests.push_back({file.path});
    std::vector<SourcePtr> sources = files.open(requests);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i]) {
        fail("{} keeps its weights in {}, which is missing. Download that file too.", reader_.source().name(),
             requests[i].path);
      }
      checkpoint_.files[i + 1].source = std::move(sources[i]);
    }
    for (const StoredTensor& tensor : checkpoint_.tensors) {
      require_inside(*checkpoint_.files[tensor.file].source, {tensor.offset, tensor.bytes});
    }
  }

  ProtobufReader reader_;
  Checkpoint checkpoint_;
  std::map<std::string, std::uint32_t> external_files_;
  std::set<std::array<std::uint64_t, 3>> external_ranges_;
  std::map<std::string, std::uint64_t> uses_of_name_;
  std::uint64_t inline_bytes_ = 0;
  std::uint64_t sparse_count_ = 0;
};

}  // namespace

Checkpoint read_onnx(FileSet& files, WeightFile file) { return OnnxReader(std::move(file)).read(files); }

}  // namespace weigh
