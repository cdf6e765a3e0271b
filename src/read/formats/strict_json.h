// What this layer's large JSON readers share. For its source files only: simdjson is slow to compile.
#pragma once

#include <simdjson.h>

#include "base/io/byte_source.h"
#include "read/formats/checkpoint.h"

namespace weigh {

// Reads `range` with the padding that simdjson needs. Throws if it is over kMaxHeaderBytes.
simdjson::padded_string read_padded(const ByteSource& source, ByteRange range);

// The text without its byte-order mark.
simdjson::padded_string_view without_bom(const simdjson::padded_string& text);

}  // namespace weigh
