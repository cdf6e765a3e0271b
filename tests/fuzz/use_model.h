// What the commands do with a model that a reader accepted, since the code above a reader trusts it.
#pragma once

#include "base/core/error.h"
#include "read/model/model.h"

namespace weigh {

// An Error is the right answer to bad input. Any other exception ends the fuzzer.
template <typename Action>
void allow_refusal(const Action& action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void count_and_plan(const Model& model);
void decode_weights(Model& model);

}  // namespace weigh
