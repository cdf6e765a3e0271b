#include "read/formats/strict_json.h"

#include <new>

#include "read/formats/side_files.h"

namespace weigh {

simdjson::padded_string read_padded(const ByteSource& source, ByteRange range) {
  require_within_limit(source, range.length, kMaxHeaderBytes);
  simdjson::padded_string text(range.length);
  if (text.data() == nullptr) throw std::bad_alloc();
  source.read_header(range.offset, std::as_writable_bytes(std::span(text.data(), text.size())));
  return text;
}

simdjson::padded_string_view without_bom(const simdjson::padded_string& text) {
  const std::size_t skip = std::string_view(text).starts_with("\xef\xbb\xbf") ? 3 : 0;
  const std::size_t length = text.size() - skip;
  return simdjson::padded_string_view(text.data() + skip, length, length + simdjson::SIMDJSON_PADDING);
}

}  // namespace weigh
