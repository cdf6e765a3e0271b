// Reads a Python pickle as data. A call is recorded, never made.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "read/formats/header_cursor.h"

namespace weigh {

// A tensor takes about 30.
inline constexpr std::uint64_t kMaxPickleSteps = 8'000'000;

// Objects refer to each other by number, so cycles and sharing cost nothing.
using PickleId = std::uint32_t;

enum class PickleKind : std::uint8_t {
  kNone,  // also floats and bytes, whose values do not matter here
  kInteger,
  kText,
  kGlobal,      // its text is "module.name"
  kSequence,    // a tuple, list or set
  kDict,        // items: key, value, key, value ...
  kCall,        // items: callee, arguments, then as in a dict; state and appended values have the key None
  kPersistent,  // one item: the id of something kept outside the pickle
};

struct PickleObject {
  PickleKind kind = PickleKind::kNone;
  std::int64_t number = 0;  // an integer's value, or a text's place in Pickle::texts
  std::vector<PickleId> items;
};

struct Pickle {
  static constexpr PickleId kNone = 0;

  std::vector<PickleObject> objects = {{}};
  std::vector<std::string> texts;
  std::map<std::string, PickleId> globals;  // everything that unpickling would import
  PickleId root = kNone;

  PickleKind kind(PickleId id) const { return objects[id].kind; }
  std::span<const PickleId> items(PickleId id) const { return objects[id].items; }
  // None when there is no such item.
  PickleId item(PickleId id, std::size_t index) const {
    return index < items(id).size() ? items(id)[index] : kNone;
  }
  // Empty unless it is a text or a global.
  std::string_view text(PickleId id) const;
};

// Protocols 2 to 5. Leaves the cursor after the pickle's end.
Pickle read_pickle(HeaderCursor& cursor);

}  // namespace weigh
