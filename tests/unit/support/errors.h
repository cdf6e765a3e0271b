// Lets a test check what an error says.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "base/core/error.h"

namespace weigh {

// Succeeds when `action` throws an Error whose message holds every one of `phrases`.
template <typename Action>
testing::AssertionResult fails_with(Action action, std::initializer_list<std::string_view> phrases) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string_view phrase : phrases) {
      if (std::string_view(error.what()).find(phrase) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << phrase << "' is not in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace weigh
