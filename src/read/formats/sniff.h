// Tells a file's format from its first bytes.
#pragma once

#include <string_view>

#include "read/formats/checkpoint.h"

namespace weigh {

// Throws, saying what the file seems to be, when it is none that weigh reads.
Format sniff_format(const ByteSource& source);

// "a TensorFlow Lite model" and the like, for weights in a format that weigh only recognises; else empty.
std::string_view foreign_format(const ByteSource& source);

// Throws if `head` shows something that a failed download leaves in a file's place.
void refuse_placeholder(const ByteSource& source, std::string_view head);

}  // namespace weigh
