// Reads and writes llama.cpp's importance matrices: for each weight, the summed squares of its inputs.
//
// GGUF form: general.type is "imatrix", and NAME.in_sum2 is F32 [experts, row length].
// Legacy form, all integers i32: an entry count; for each entry a name length, the name, a call count, a
// value count and the f32 values; then, optionally, a chunk count and a length-prefixed dataset name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/io/byte_source.h"

namespace weigh {

// The values stay in the file: those of a large mixture of experts take gigabytes.
struct Imatrix {
  SourcePtr source;
  std::map<std::string, ByteRange, std::less<>> entries;  // the f32 values, by the weight's GGUF name
  std::string dataset;
  std::uint64_t chunks = 0;
};

Imatrix read_imatrix(const SourcePtr& source);

struct InputSums {
  std::vector<float> squares;  // for each matrix of a stack, one for each column
  std::vector<float> counts;   // of the tokens that reached each
};

// In the GGUF form.
std::string imatrix_bytes(const std::map<std::string, InputSums>& weights, const std::string& dataset,
                          std::uint64_t chunks, std::uint64_t chunk_tokens);

}  // namespace weigh
