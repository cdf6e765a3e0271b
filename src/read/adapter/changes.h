// Sorts an adapter's tensors by the module that each changes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "read/adapter/adapter.h"
#include "read/model/update.h"

namespace weigh {

// The tensors are indices into the adapter's own.
struct Change {
  std::uint32_t base = kNoTensor;   // the weight as the frozen model had it, which a tied head shares
  std::uint32_t whole = kNoTensor;  // a trained copy, of this module alone
  std::uint32_t down = kNoTensor;
  std::uint32_t up = kNoTensor;
  std::uint32_t up_bias = kNoTensor;
  std::uint32_t magnitude = kNoTensor;
  std::uint32_t token_rows = kNoTensor;
  bool is_embedding = false;  // PEFT's, whose product is turned
};

// By the name of the weight, as the adapter's library calls it.
std::map<std::string, Change> read_changes(const Adapter& adapter);

// As PEFT matches the names in its config: `name` is `module`, or its last words.
bool names_module(std::string_view name, std::string_view module);

// "a.b" for "a.b.weight".
std::string_view module_of(std::string_view weight);

}  // namespace weigh
