// Jinja's operators, filters and tests, and Python's methods, as far as chat templates use them.
// Each gives exactly what transformers' Jinja gives, or throws.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "read/chat/value.h"

namespace weigh::jinja {

struct Arguments {
  std::vector<Value> listed;
  std::map<std::string, Value> named;

  // Undefined if it is not given either way.
  Value get(std::size_t place, const std::string& name = {}) const;
  // Throws unless there are at most so many, and any names are among `names`.
  void limit(std::string_view callee, std::size_t most, std::string_view names = {}) const;
};

Value operate(std::string_view sign, const Value& a, const Value& b);
Value slice_of(const Value& whole, const Value& start, const Value& stop, const Value& step);
Value range_of(const Arguments& arguments);
bool passes_test(std::string_view name, const Value& subject, const Arguments& arguments);
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);
Value call_method(std::string_view name, const Value& owner, const Arguments& arguments);

}  // namespace weigh::jinja
