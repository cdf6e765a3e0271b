#include "read/formats/protobuf.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/units.h"
#include "read/formats/checkpoint.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr std::uint64_t kMaxVarintBytes = 10;
constexpr std::uint64_t kMaxTextBytes = 64 * kKiB;

}  // namespace

ProtobufField ProtobufReader::take_field(ByteRange& rest) {
  const std::uint64_t tag = take_varint(rest);
  const std::uint64_t wire_type = tag & 7;
  ProtobufField field{tag >> 3, wire_type == kDelimited};
  const std::uint64_t start = rest.offset;
  if (field.number != 0 && wire_type == kVarint) {
    field.value = take_varint(rest);
    field.payload = {start, rest.offset - start};
  } else if (field.is_delimited) {
    field.payload = take(rest, take_varint(rest));
  } else if (wire_type == kFixed32 || wire_type == kFixed64) {
    field.payload = take(rest, wire_type == kFixed32 ? 4 : 8);
  } else {
    damaged(fmt::format("there is no field at byte {}", format_exact(start - 1)));
  }
  return field;
}

std::uint64_t ProtobufReader::take_varint(ByteRange& rest) {
  const std::string_view bytes = reader_.view({rest.offset, std::min(rest.length, kMaxVarintBytes)});
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= static_cast<std::uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if ((bytes[i] & 0x80) != 0) continue;
    count_as_seen(take(rest, i + 1));
    return value;
  }
  damaged(fmt::format("the number at byte {} has no end", format_exact(rest.offset)));
}

std::string ProtobufReader::text(const ProtobufField& field) {
  if (field.payload.length > kMaxTextBytes) damaged("a name is too long");
  count_as_seen(field.payload);
  return std::string(reader_.view(field.payload));
}

void ProtobufReader::damaged(std::string_view fault) const {
  fail("{} is a truncated or damaged {}: {}. {}", source().name(), kind_, fault, advice_);
}

ByteRange ProtobufReader::take(ByteRange& rest, std::uint64_t length) const {
  if (length > rest.length)
    damaged(fmt::format("the field at byte {} runs past its end", format_exact(rest.offset)));
  rest = {rest.offset + length, rest.length - length};
  return {rest.offset - length, length};
}

void ProtobufReader::count_as_seen(ByteRange range) {
  seen_bytes_ += range.length;
  require_within_limit(source(), seen_bytes_, kMaxHeaderBytes);
}

}  // namespace weigh
