#include "read/formats/pickle.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/units.h"

namespace weigh {
namespace {

constexpr std::size_t kMaxGlobals = 10'000;
constexpr std::size_t kMaxGlobalBytes = 512;

// Named as in Python's pickletools.
// clang-format off
enum Opcode : std::uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2', kBinBytes = 'B',
  kShortBinBytes = 'C', kBinFloat = 'G', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kNone = 'N',
  kBinPersId = 'Q', kReduce = 'R', kBinString = 'T', kShortBinString = 'U', kBinUnicode = 'X', kEmptyList = ']',
  kAppend = 'a', kBuild = 'b', kGlobal = 'c', kDict = 'd', kAppends = 'e', kBinGet = 'h', kInst = 'i',
  kLongBinGet = 'j', kList = 'l', kObj = 'o', kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's', kTuple = 't',
  kSetItems = 'u', kEmptyDict = '}', kProto = 0x80, kNewObj, kTuple1 = 0x85, kTuple2, kTuple3, kNewTrue,
  kNewFalse, kLong1, kLong4, kShortBinUnicode, kBinUnicode8, kBinBytes8, kEmptySet, kAddItems, kFrozenSet,
  kNewObjEx, kStackGlobal, kMemoize, kFrame, kByteArray8,
};
// clang-format on

// A step adds at most two objects and one place on the stack, so the limit on steps bounds memory too.
class Machine {
 public:
  explicit Machine(HeaderCursor& cursor) : cursor_(cursor) {}

  Pickle run() {
    for (std::uint64_t step = 0; step < kMaxPickleSteps; ++step) {
      const auto opcode = static_cast<Opcode>(take<std::uint8_t>());
      if (opcode == kStop) {
        pickle_.root = pop();
        return std::move(pickle_);
      }
      if (!push_scalar(opcode) && !fill_container(opcode) && !record_call(opcode) && !keep_books(opcode)) {
        damaged(fmt::format("opcode {:#04x} is none that torch.save writes", static_cast<int>(opcode)));
      }
    }
    fail("{} has a pickle over the limit of {} steps. Save its tensors as safetensors.", cursor_.file_name(),
         format_exact(kMaxPickleSteps));
  }

 private:
  [[noreturn]] void damaged(std::string_view fault) const {
    fail("{} has a damaged pickle: at byte {}, {}. Do not load it; download it again.", cursor_.file_name(),
         cursor_.position(), fault);
  }

  template <typename Number>
  Number take() {
    return cursor_.take_number<Number>();
  }
  template <typename Length>
  std::string_view take_sized() {
    return cursor_.take(take<Length>());
  }

  std::string take_line() {
    std::string line;
    for (char c = take<char>(); c != '\n'; c = take<char>()) {
      line += c;
      if (line.size() > kMaxGlobalBytes) damaged("a global's name is too long");
    }
    return line;
  }

  PickleId add(PickleKind kind, std::vector<PickleId> items = {}, std::int64_t number = 0) {
    pickle_.objects.push_back({kind, number, std::move(items)});
    return static_cast<PickleId>(pickle_.objects.size() - 1);
  }

  PickleId add_text(PickleKind kind, std::string_view text) {
    pickle_.texts.emplace_back(text);
    return add(kind, {}, std::ssize(pickle_.texts) - 1);
  }

  PickleId add_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kMaxGlobalBytes) damaged("a global's name is too long");
    const auto [entry, is_new] = pickle_.globals.try_emplace(fmt::format("{}.{}", module, name));
    if (pickle_.globals.size() > kMaxGlobals) damaged("it names more globals than any model has");
    if (is_new) entry->second = add_text(PickleKind::kGlobal, entry->first);
    return entry->second;
  }

  PickleId take_global() {
    const std::string module = take_line();
    return add_global(module, take_line());
  }

  bool push(PickleId id) {
    stack_.push_back(id);
    return true;
  }
  bool push_integer(std::int64_t number) { return push(add(PickleKind::kInteger, {}, number)); }
  bool push_text(std::string_view text) { return push(add_text(PickleKind::kText, text)); }
  bool push_ignored(std::string_view /*bytes*/) { return push(Pickle::kNone); }

  // Two's complement, low byte first. No size or offset needs more than eight bytes.
  bool push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) return push_ignored(bytes);
    std::string wide(bytes);
    wide.resize(sizeof(std::int64_t), !bytes.empty() && (bytes.back() & 0x80) != 0 ? '\xff' : '\0');
    return push_integer(load_number<std::int64_t>(wide));
  }

  void require_depth(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged("the stack runs out");
  }

  PickleId top() const {
    require_depth(1);
    return stack_.back();
  }

  std::vector<PickleId> pop(std::size_t count) {
    require_depth(count);
    std::vector<PickleId> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  PickleId pop() { return pop(1).front(); }

  std::vector<PickleId> pop_to_mark() {
    if (marks_.empty()) damaged("a mark is missing");
    std::vector<PickleId> items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  bool set_items(const std::vector<PickleId>& pairs) {
    PickleObject& target = pickle_.objects[top()];
    if (pairs.size() % 2 != 0 || (target.kind != PickleKind::kDict && target.kind != PickleKind::kCall)) {
      damaged("items go to something that cannot hold them");
    }
    target.items.insert(target.items.end(), pairs.begin(), pairs.end());
    return true;
  }

  bool append(const std::vector<PickleId>& values) {
    for (const PickleId value : values) {
      if (pickle_.kind(top()) == PickleKind::kSequence) {
        pickle_.objects[top()].items.push_back(value);
      } else {
        set_items({Pickle::kNone, value});
      }
    }
    return true;
  }

  bool recall(std::uint32_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged(fmt::format("memo {} was never set", key));
    return push(found->second);
  }

  bool remember(std::size_t key) {
    memo_[static_cast<std::uint32_t>(key)] = top();
    return true;
  }

  // Each of these four gives false for an opcode that is not its own.
  // clang-format off
  bool push_scalar(Opcode opcode) {
    switch (opcode) {
      case kNone: return push(Pickle::kNone);
      case kNewFalse: return push_integer(0);
      case kNewTrue: return push_integer(1);
      case kBinInt1: return push_integer(take<std::uint8_t>());
      case kBinInt2: return push_integer(take<std::uint16_t>());
      case kBinInt: return push_integer(take<std::int32_t>());
      case kLong1: return push_long(take_sized<std::uint8_t>());
      case kLong4: return push_long(take_sized<std::uint32_t>());
      case kShortBinString: case kShortBinUnicode: return push_text(take_sized<std::uint8_t>());
      case kBinString: case kBinUnicode: return push_text(take_sized<std::uint32_t>());
      case kBinUnicode8: return push_text(take_sized<std::uint64_t>());
      case kBinFloat: return push_ignored(cursor_.take(sizeof(double)));
      case kShortBinBytes: return push_ignored(take_sized<std::uint8_t>());
      case kBinBytes: return push_ignored(take_sized<std::uint32_t>());
      case kBinBytes8: case kByteArray8: return push_ignored(take_sized<std::uint64_t>());
      default: return false;
    }
  }

  bool fill_container(Opcode opcode) {
    switch (opcode) {
      case kEmptyTuple: case kEmptyList: case kEmptySet: return push(add(PickleKind::kSequence));
      case kTuple1: case kTuple2: case kTuple3: return push(add(PickleKind::kSequence, pop(opcode - kTuple1 + 1)));
      case kTuple: case kList: case kFrozenSet: return push(add(PickleKind::kSequence, pop_to_mark()));
      case kEmptyDict: return push(add(PickleKind::kDict));
      case kDict: {
        const std::vector<PickleId> pairs = pop_to_mark();
        return push(add(PickleKind::kDict)) && set_items(pairs);
      }
      case kAppend: return append(pop(1));
      case kAppends: case kAddItems: return append(pop_to_mark());
      case kSetItem: return set_items(pop(2));
      case kSetItems: return set_items(pop_to_mark());
      case kBuild: return set_items({Pickle::kNone, pop()});
      default: return false;
    }
  }

  bool record_call(Opcode opcode) {
    switch (opcode) {
      case kGlobal: return push(take_global());
      case kStackGlobal: {
        const std::vector<PickleId> names = pop(2);
        return push(add_global(pickle_.text(names[0]), pickle_.text(names[1])));
      }
      case kNewObjEx: pop(); [[fallthrough]];
      case kReduce: case kNewObj: return push(add(PickleKind::kCall, pop(2)));
      case kInst: return push(add(PickleKind::kCall, {take_global(), add(PickleKind::kSequence, pop_to_mark())}));
      case kObj: return push(add(PickleKind::kCall, {Pickle::kNone, add(PickleKind::kSequence, pop_to_mark())}));
      case kBinPersId: return push(add(PickleKind::kPersistent, pop(1)));
      default: return false;
    }
  }

  bool keep_books(Opcode opcode) {
    switch (opcode) {
      case kProto: cursor_.take(1); return true;
      case kFrame: cursor_.take(sizeof(std::uint64_t)); return true;
      case kMark: marks_.push_back(stack_.size()); return true;
      case kPop: pop(); return true;
      case kPopMark: pop_to_mark(); return true;
      case kDup: return push(top());
      case kBinGet: return recall(take<std::uint8_t>());
      case kLongBinGet: return recall(take<std::uint32_t>());
      case kBinPut: return remember(take<std::uint8_t>());
      case kLongBinPut: return remember(take<std::uint32_t>());
      case kMemoize: return remember(memo_.size());
      default: return false;
    }
  }
  // clang-format on

  HeaderCursor& cursor_;
  Pickle pickle_;
  std::vector<PickleId> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint32_t, PickleId> memo_;  // a tree, since the file chooses the keys
};

}  // namespace

std::string_view Pickle::text(PickleId id) const {
  if (kind(id) != PickleKind::kText && kind(id) != PickleKind::kGlobal) return {};
  return texts[static_cast<std::size_t>(objects[id].number)];
}

Pickle read_pickle(HeaderCursor& cursor) { return Machine(cursor).run(); }

}  // namespace weigh
