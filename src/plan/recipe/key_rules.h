// What llama.cpp demands of the keys that it reads: their types, their values, and that they are there.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "read/formats/metadata.h"

namespace weigh {

struct KeyForm {
  ValueType type;
  bool is_list = false;
};

// Empty for a key that llama.cpp does not read, or reads in whatever type it has.
std::optional<KeyForm> form_read_by_llama_cpp(const Metadata& metadata, std::string_view key);

// These throw a usage Error for a change to `metadata` after which the model would not load or run. `tensors`
// are the names of the model's.
void require_removable(const Metadata& metadata, std::string_view key);
void require_settable(const Metadata& metadata, std::span<const std::string> tensors, std::string_view key,
                      const MetadataValue& value);

}  // namespace weigh
