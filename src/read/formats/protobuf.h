// Walks protobuf messages by offset, so that a field of gigabytes can be passed over unread.
//
// A message is a run of fields. Each starts with a varint, number << 3 | wire type, and goes on with a
// varint (0), eight bytes (1), a varint length and that many bytes (2), or four bytes (5).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/io/byte_source.h"
#include "read/formats/sparse_reader.h"

namespace weigh {

struct ProtobufField {
  std::uint64_t number = 0;
  bool is_delimited = false;
  std::uint64_t value = 0;  // of a varint
  ByteRange payload;
};

// Looks at no more than kMaxHeaderBytes in all. Each `take` removes what it returns from the front of `rest`.
class ProtobufReader {
 public:
  // `source` must outlive the reader. Messages say that it is a damaged `kind`, and end in `advice`.
  ProtobufReader(const ByteSource& source, std::string kind, std::string advice)
      : reader_(source), kind_(std::move(kind)), advice_(std::move(advice)) {}

  ProtobufField take_field(ByteRange& rest);
  std::uint64_t take_varint(ByteRange& rest);
  std::string text(const ProtobufField& field);

  const ByteSource& source() const { return reader_.source(); }
  [[noreturn]] void damaged(std::string_view fault) const;

 private:
  ByteRange take(ByteRange& rest, std::uint64_t length) const;
  void count_as_seen(ByteRange range);

  SparseReader reader_;
  std::string kind_;
  std::string advice_;
  std::uint64_t seen_bytes_ = 0;
};

}  // namespace weigh
