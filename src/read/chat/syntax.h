// A Jinja template as a tree.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "read/chat/value.h"

namespace weigh::jinja {

// Each with what its children are.
enum class Form : std::uint8_t {
  kAbsent,
  kLiteral,
  kVariable,
  kList,       // items
  kTuple,      // the same
  kMap,        // keys and values in turn
  kMember,     // owner; `name` is the member's
  kIndex,      // owner, index
  kSlice,      // owner, start, stop, step
  kOperation,  // one or two operands of `name`
  kCall,       // callee, arguments
  kFilter,     // subject, arguments
  kTest,       // the same
  kKeyword,    // the value of the argument or parameter `name`
  kBody,       // parts, whose texts are joined
  kScope,      // a body whose names end with it
  kIf,         // condition, then, else; as an expression too
  kFor,        // target, items, condition, body, else
  kSet,        // target, value
  kMacro,      // body, parameters
  kJump,       // `name` is break or continue
  kForeign,    // what is valid Jinja, but is not run here
};

struct Node {
  Form form = Form::kAbsent;
  std::string name;
  std::vector<Node> children;
  Value value;
  int height = 0;
};

// Throws, with a line number and no full stop, for what Jinja would not parse.
Node parse(std::string_view source);

}  // namespace weigh::jinja
