#include "read/formats/sniff.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/little_endian.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kSniffedBytes = 128;
constexpr std::string_view kZipMagic = "PK\x03\x04";
// The number that the first pickle of a legacy PyTorch file holds.
constexpr std::string_view kLegacyTorchMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// A length whose upper half is zero, then a JSON object.
bool is_safetensors(std::string_view head) {
  return head.size() > 8 && head.substr(4, 4) == "\0\0\0\0"sv && trim(head.substr(8)).starts_with('{');
}

// ModelProto's field 1, a small IR version, then the tag of one of its next fields.
bool is_onnx(std::string_view head) {
  return head.size() > 8 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         contains("\x12\x1a\x22\x28\x32\x3a\x42", head.substr(2, 1));
}

// A map whose first key is a short string.
bool is_msgpack(std::string_view head) {
  if (head.size() < 40) return false;
  const auto first = load_number<std::uint8_t>(head);
  if (first != 0xde && (first < 0x81 || first > 0x8f)) return false;
  const std::size_t key = first == 0xde ? 3 : 1;
  const auto marker = load_number<std::uint8_t>(head, key);
  return marker >> 5 == 0b101 && is_name(head.substr(key + 1, marker & 31));
}

// A zip, perhaps after padding, whose first member is one of MediaPipe's.
bool is_task_bundle(std::string_view head) {
  constexpr std::size_t kNameOffset = 30;
  const std::size_t start = head.substr(0, 8).find(kZipMagic);
  if (start == std::string_view::npos || head.size() < start + kNameOffset) return false;
  const std::string_view name =
      head.substr(start + kNameOffset, load_number<std::uint16_t>(head, start + 26));
  return (name.starts_with("TF_LITE") && !contains(name, "/")) || name.ends_with(".tflite") ||
         name == "TOKENIZER_MODEL" || name == "METADATA";
}

// It has no magic: an entry count, then the length and name of a weight.
bool is_legacy_imatrix(std::string_view head) {
  if (head.size() <= 8 || load_number<std::uint32_t>(head) > kMaxTensors) return false;
  const auto length = load_number<std::uint32_t>(head, 4);
  const std::string_view name = head.substr(8, length);
  return name.size() == length && is_name(name) && name.ends_with(".weight");
}

}  // namespace

void refuse_placeholder(const ByteSource& source, std::string_view head) {
  if (head.starts_with("version https://git-lfs")) {
    fail(
        "{} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository, or give weigh "
        "the model's Hub name.",
        source.name());
  }
  // A safetensors length may start with the same four bytes, but then goes on with zeros.
  if ((head.starts_with("\xff\xfe{\0"sv) || head.starts_with("\xfe\xff\0{"sv)) &&
      head.substr(4, 2) != "\0\0"sv)
    fail("{} is saved as UTF-16, which no loader reads. Save it as UTF-8.", source.name());
  const std::string start = to_lower(trim(head.substr(0, 64)));
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail(
        "{} is a web page, not a model file. Download it from its /resolve/ address, or give weigh the "
        "model's Hub name.",
        source.name());
  }
}

std::string_view foreign_format(const ByteSource& source) {
  const std::string bytes = read_head(source, kSniffedBytes);
  const std::string_view head = bytes;
  if (head.size() <= 8 || is_safetensors(head)) return {};
  if (is_task_bundle(head)) return "a MediaPipe task bundle (.task)";
  if (head.substr(4, 4) == "TFL3") return "a TensorFlow Lite model (.tflite or .task)";
  if (head.starts_with("LITERTLM")) return "a LiteRT-LM bundle (.litertlm)";
  if (head.starts_with("\x89HDF\r\n\x1a\n")) return "a Keras or TensorFlow model in HDF5 (.h5)";
  if (is_msgpack(head)) return "a Flax checkpoint in MessagePack (.msgpack)";
  if (head.starts_with("lmgg") || head.starts_with("fmgg") || head.starts_with("tjgg")) {
    return "in the GGML format that came before GGUF";
  }
  return {};
}

Format sniff_format(const ByteSource& source) {
  const std::string head = read_head(source, kSniffedBytes);
  if (head.empty()) fail("{} is empty. Download it again.", source.name());
  refuse_placeholder(source, head);
  if (head.starts_with("GGUF")) return Format::kGguf;
  if (is_safetensors(head)) return Format::kSafetensors;
  if (head.starts_with(kZipMagic) || contains(head.substr(0, 32), kLegacyTorchMagic)) return Format::kPytorch;
  if (is_legacy_imatrix(head)) {
    fail(
        "{} is a llama.cpp importance matrix in the legacy form, for {} weights; it holds no model. Name the "
        "model that it was measured on.",
        source.name(), load_number<std::uint32_t>(head));
  }
  if (is_onnx(head)) return Format::kOnnx;
  if (head.size() <= 8)
    fail("{} is truncated: it has only {} bytes. Download it again.", source.name(), head.size());
  fail(
      "{} is neither safetensors nor GGUF, PyTorch or ONNX: it starts with '{}'. Name a model file, its "
      "folder or a Hub repository.",
      source.name(), printable(head.substr(0, 8)));
}

}  // namespace weigh
