// Finds the text or the chat in the rows of a data set.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "read/dataset/sample.h"

namespace weigh {

// What is taken from each row: one field, or a prompt's fields and last its answer's. None takes the row
// itself.
struct Fields {
  std::vector<std::string> names;  // a dot leads into an object

  std::string label() const;
};

// `rows` are the first of the file `name`. Throws, listing their fields, unless `wanted` is one of them, or
// is empty and the choice is plain.
Fields choose_fields(std::span<const JsonNode> rows, const std::string& wanted, const std::string& name);

// Empty for a row that lacks them.
Passage passage_of(const JsonNode& row, const Fields& fields);

struct WrappedRows {
  std::string list;  // its key
  std::vector<JsonNode> rows;
};

// The rows of a file that is one object around their list, as in {"data": [...]}; otherwise none. That is
// `list`, or without one the longest.
WrappedRows wrapped_rows(const JsonNode& whole, const std::string& wanted, const std::string& list = "");

}  // namespace weigh
