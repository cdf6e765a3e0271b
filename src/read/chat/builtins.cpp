#include "read/chat/builtins.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh::jinja {
namespace {

constexpr std::int64_t kLongestRange = 100'000;

bool is_given(const Value& value) { return value.kind > Kind::kNone; }
Value list_of(std::vector<Value> items, Shape shape = Shape::kPlain) {
  return Value::of_parts(Kind::kList, std::move(items), shape);
}

// Throws before a text can grow far past the limit.
void grow(std::string& text, std::string_view more) {
  text += more;
  if (text.size() > kMostValueBytes) Value::of_text(text);
}

Value arithmetic(std::string_view sign, const Value& a, const Value& b) {
  const double x = a.number;
  const double y = b.number;
  if (y == 0 && is_among(sign, "/ // %")) fail("it divides by zero");
  const bool is_real = a.kind == Kind::kReal || b.kind == Kind::kReal;
  if (sign == "**" && (is_real || x < 0 || y < 0)) fail_lacking("such powers");
  if (sign == "//" || sign == "%") {
    const std::int64_t rest = (a.integer() % b.integer() + b.integer()) % b.integer();
    const std::int64_t result = sign == "%" ? rest : (a.integer() - rest) / b.integer();
    return Value::of_number(Kind::kInteger, static_cast<double>(result));
  }
  return Value::of_number(sign == "/" || is_real ? Kind::kReal : Kind::kInteger, sign == "+"   ? x + y
                                                                                 : sign == "-" ? x - y
                                                                                 : sign == "*" ? x * y
                                                                                 : sign == "/"
                                                                                     ? x / y
                                                                                     : std::pow(x, y));
}

Value stripped(std::string_view name, std::string_view text, const Arguments& arguments) {
  arguments.limit(name, 1);
  const bool has_set = !arguments.listed.empty() && arguments.listed[0].kind != Kind::kNone;
  const std::string_view set = has_set ? arguments.listed[0].string() : kSpaces;
  if (name != "rstrip") text = left_stripped(text, set);
  return Value::of_text(name == "lstrip" ? text : right_stripped(text, set));
}

// A negative `most` is no limit.
std::vector<Value> pieces_of(std::string_view text, std::string_view separator, std::int64_t most = -1) {
  if (separator.empty()) fail_lacking("an empty separator");
  std::vector<Value> pieces;
  for (;; --most) {
    const std::size_t end = most == 0 ? std::string_view::npos : text.find(separator);
    pieces.push_back(Value::of_text(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + separator.size());
  }
}

Value words_of(const Value& text) {
  std::string spaced;
  for (const Value& letter : text.items()) spaced += contains(kSpaces, letter.text) ? " " : letter.text;
  std::vector<Value> words = pieces_of(spaced, " ");
  std::erase_if(words, [](const Value& word) { return word.text.empty(); });
  return list_of(std::move(words));
}

Value joined(const std::vector<Value>& items, std::string_view separator) {
  std::string text;
  for (const Value& item : items)
    grow(text, std::string(&item == items.data() ? "" : separator) + item.printed());
  return Value::of_text(text);
}

// The filter `title` starts words at other places than the method does.
Value recased(std::string_view name, std::string_view text, bool is_filter) {
  if (!is_ascii(text)) fail_lacking(fmt::format("'{}' beyond ASCII", name));
  std::string out = name == "upper" ? to_upper(text) : to_lower(text);
  for (std::size_t i = 0; i < out.size() && name != "lower"; ++i) {
    const std::string_view before = text.substr(i - (i > 0 ? 1 : 0), 1);
    if (i == 0 || (name == "title" && (is_filter ? contains(kSpaces, before) || contains("-({[<", before)
                                                 : std::isalpha(before.front()) == 0)))
      out[i] = to_upper(out.substr(i, 1)).front();
  }
  return Value::of_text(out);
}

// Fills each `hole` in turn. Python's other forms of a hole, which start with one of `signs`, are refused.
Value filled(const std::string& text, std::string_view hole, std::string_view signs,
             const std::vector<Value>& values) {
  const std::vector<Value> pieces = pieces_of(text, hole);
  if (pieces.size() != values.size() + 1 || std::ranges::any_of(pieces, [&](const Value& piece) {
        return piece.text.find_first_of(signs) != std::string::npos;
      }))
    fail_lacking(fmt::format("the format '{:.40}'", text));
  std::string out = pieces.front().text;
  for (std::size_t i = 0; i < values.size(); ++i) grow(out, values[i].printed() + pieces[i + 1].text);
  return Value::of_text(out);
}

Value percent_filled(std::string text, const std::vector<Value>& values) {
  std::size_t at = text.find('%');
  for (std::size_t i = 0; i < values.size() && at != std::string::npos; ++i, at = text.find('%', at + 1)) {
    if (text[at + 1] == 'd' && values[i].kind == Kind::kInteger) text[at + 1] = 's';
  }
  return filled(text, "%s", "%", values);
}

// What are both filters and methods of a text.
std::optional<Value> text_function(std::string_view name, const std::string& text, const Arguments& arguments,
                                   bool is_filter) {
  if (is_among(name, is_filter ? "trim" : "strip lstrip rstrip")) return stripped(name, text, arguments);
  if (is_among(name, "lower upper title capitalize"))
    return arguments.limit(name, 0), recased(name, text, is_filter);
  if (name != "replace") return std::nullopt;
  arguments.limit(name, 3);
  return joined(pieces_of(text, arguments.get(0).string(),
                          arguments.listed.size() > 2 ? arguments.get(2).integer() : -1),
                arguments.get(1).string());
}

std::optional<Value> text_method(std::string_view name, const Value& owner, const Arguments& arguments) {
  const std::string& text = owner.text;
  const Value first = arguments.get(0);
  if (name == "format") return arguments.limit(name, SIZE_MAX), filled(text, "{}", "{}", arguments.listed);
  if (name == "split") {
    arguments.limit(name, 2, "maxsplit");
    const bool has_most = arguments.listed.size() > 1 || !arguments.named.empty();
    if (arguments.listed.empty() && !has_most) return words_of(owner);
    return list_of(pieces_of(text, first.string(), has_most ? arguments.get(1, "maxsplit").integer() : -1));
  }
  if (!is_among(name, "join find startswith endswith"))
    return text_function(name, text, arguments, /*is_filter=*/false);
  arguments.limit(name, arguments.listed.empty() ? 0 : 1);
  if (name == "find") {
    const std::size_t at = text.find(first.string());
    return at == std::string::npos ? Value{Kind::kInteger, -1}
                                   : Value::of_count(Value::of_text(text.substr(0, at)).items().size());
  }
  const bool is_many = name == "join" ? !arguments.listed.empty() : first.shape == Shape::kTuple;
  const std::vector<Value> texts = is_many ? first.items() : std::vector{first};
  for (const Value& part : texts) part.string();
  if (name == "join") return joined(texts, text);
  return Value::of_flag(std::ranges::any_of(texts, [&](const Value& part) {
    return name == "startswith" ? text.starts_with(part.text) : text.ends_with(part.text);
  }));
}

std::vector<Value> entries_of(const Value& map, bool with_keys) {
  if (map.kind != Kind::kMap) fail("it takes '{:.40}' for a map", map.printed());
  std::vector<Value> entries;
  for (std::size_t i = 0; i < map.parts->size(); i += 2)
    entries.push_back(with_keys ? list_of({(*map.parts)[i], (*map.parts)[i + 1]}, Shape::kTuple)
                                : (*map.parts)[i + 1]);
  return entries;
}

Value attribute_of(const Value& item, const Value& name) {
  if (contains(name.string(), ".") || name.text.find_first_not_of("0123456789") == std::string::npos)
    fail_lacking("a path of attributes");
  return item.member(name, /*is_dotted=*/false);
}

Value selected(std::string_view name, std::vector<Value> items, const Arguments& arguments) {
  const std::size_t test_place = name.ends_with("attr") ? 1 : 0;
  arguments.limit(name, test_place + 2);
  Arguments passed;
  if (arguments.listed.size() > test_place + 1) passed.listed = {arguments.listed.back()};
  std::erase_if(items, [&](const Value& item) {
    const Value subject = test_place > 0 ? attribute_of(item, arguments.get(0)) : item;
    return name.starts_with("reject") ==
           (arguments.listed.size() > test_place
                ? passes_test(arguments.get(test_place).string(), subject, passed)
                : subject.is_true());
  });
  return list_of(std::move(items), Shape::kGenerator);
}

Value mapped(std::vector<Value> items, const Arguments& arguments) {
  arguments.limit("map", 1, "attribute");
  const Value how = arguments.get(0, "attribute");
  std::uint64_t bytes = 0;
  for (Value& item : items) {
    item = arguments.listed.empty() ? attribute_of(item, how) : apply_filter(how.string(), item, {});
    bytes += item.bytes();
    if (bytes > kMostListBytes) fail("it makes too large a list");
  }
  return list_of(std::move(items), Shape::kGenerator);
}

std::optional<Value> list_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  if (is_among(name, "map select reject selectattr rejectattr")) {
    if (arguments.listed.size() + arguments.named.size() == 0 && name != "select" && name != "reject")
      fail("it gives '{}' no argument", name);
    std::vector<Value> items = subject.is_true() ? subject.items() : std::vector<Value>();
    return name == "map" ? mapped(std::move(items), arguments) : selected(name, std::move(items), arguments);
  }
  if (name == "join") {
    arguments.limit(name, 1, "d");
    return joined(subject.items(), arguments.get(0, "d").printed());
  }
  if (!is_among(name, "list length count first last reverse")) return std::nullopt;
  arguments.limit(name, 0);
  if (subject.shape == Shape::kGenerator && name != "list" && name != "first")
    fail_lacking(fmt::format("'{}' of a generator", name));
  std::vector<Value> items = subject.items();
  if (name == "list") return list_of(std::move(items));
  if (name == "length" || name == "count") return Value::of_count(items.size());
  if (name != "reverse") return items.empty() ? Value() : name == "first" ? items.front() : items.back();
  std::ranges::reverse(items);
  return subject.kind == Kind::kText ? joined(items, "") : list_of(std::move(items), Shape::kGenerator);
}

Value number_of(std::string_view name, const Value& subject) {
  std::optional<double> number = subject.number;
  if (!subject.is_number())
    number = subject.string().find_first_not_of("-.0123456789") == std::string::npos
                 ? parse_real(subject.text)
                 : std::nullopt;
  if (!number) fail_lacking(fmt::format("'{}' of '{:.40}'", name, subject.text));
  return name == "int" ? Value::of_number(Kind::kInteger, std::trunc(*number))
                       : Value::of_number(Kind::kReal, *number);
}

}  // namespace

Value Arguments::get(std::size_t place, const std::string& name) const {
  return place < listed.size() ? listed[place] : named.contains(name) ? named.at(name) : Value();
}

void Arguments::limit(std::string_view callee, std::size_t most, std::string_view names) const {
  if (listed.size() + named.size() > most ||
      std::ranges::any_of(named, [&](const auto& entry) { return !is_among(entry.first, names); }))
    fail_lacking(fmt::format("'{:.40}' with such arguments", callee));
}

Value operate(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return Value::of_flag((a == b) == (sign == "=="));
  if (sign == "<" || sign == ">=") return Value::of_flag(is_less(a, b) == (sign == "<"));
  if (sign == ">" || sign == "<=") return Value::of_flag(is_less(b, a) == (sign == ">"));
  if (sign == "in") return Value::of_flag(b.has(a));
  if (sign == "~" || (sign == "+" && a.kind == Kind::kText && b.kind == Kind::kText))
    return Value::of_text(a.printed() + b.printed());
  if (a.is_number() && b.is_number()) return arithmetic(sign, a, b);
  if (sign == "+" && a.kind == Kind::kList && b.kind == Kind::kList && a.shape == b.shape && a.is_indexed()) {
    std::vector<Value> items = a.items();
    items.insert(items.end(), b.parts->begin(), b.parts->end());
    return list_of(std::move(items), a.shape);
  }
  if (sign == "%" && a.kind == Kind::kText)
    return percent_filled(a.text, b.shape == Shape::kTuple ? b.items() : std::vector{b});
  if (sign != "*" || a.kind != Kind::kText) {
    const std::string fault = fmt::format("it computes '{:.40}' {} '{:.40}'", a.printed(), sign, b.printed());
    if (!is_given(a) || !is_given(b)) throw Raised(fault);
    fail("{}", fault);
  }
  std::string text;
  for (std::int64_t left = b.integer(); left > 0 && !a.text.empty(); --left) grow(text, a.text);
  return Value::of_text(text);
}

Value slice_of(const Value& whole, const Value& start, const Value& stop, const Value& step) {
  if (!whole.is_indexed()) fail_lacking("a slice of that");
  const std::vector<Value> items = whole.items();
  const std::int64_t stride = step.kind != Kind::kNone ? step.integer() : 1;
  const std::int64_t size = std::ssize(items);
  if (stride == 0) fail("it slices in steps of zero");
  const std::int64_t low = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_start) {
    if (given.kind == Kind::kNone) return is_start == (stride > 0) ? low : low + size;
    return std::clamp(given.integer() + (given.number < 0 ? size : 0), low, low + size);
  };
  std::vector<Value> taken;
  for (std::int64_t i = bound(start, /*is_start=*/true), end = bound(stop, /*is_start=*/false);
       stride > 0 ? i < end : i > end; i += stride)
    taken.push_back(items[i]);
  return whole.kind == Kind::kText ? joined(taken, "") : list_of(std::move(taken), whole.shape);
}

Value range_of(const Arguments& arguments) {
  arguments.limit("range", 3);
  const bool has_start = arguments.listed.size() > 1;
  const std::int64_t stop = arguments.get(has_start ? 1 : 0).integer();
  const std::int64_t step = arguments.listed.size() > 2 ? arguments.get(2).integer() : 1;
  if (step == 0) fail("it counts in steps of zero");
  std::vector<Value> numbers;
  for (std::int64_t i = has_start ? arguments.get(0).integer() : 0; step > 0 ? i < stop : i > stop;
       i += step) {
    if (std::ssize(numbers) == kLongestRange) fail("it counts past {}", kLongestRange);
    numbers.push_back({Kind::kInteger, static_cast<double>(i)});
  }
  return list_of(std::move(numbers), Shape::kView);
}

bool passes_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  const Kind kind = subject.kind;
  if (arguments.listed.size() == 1 && arguments.named.empty()) {
    const Value& other = arguments.listed.front();
    if (is_among(name, "eq equalto ==")) return subject == other;
    if (is_among(name, "ne != in < > <= >="))
      return operate(name == "ne" ? "!=" : name, subject, other).is_true();
    if (name == "sameas" && (other.kind == Kind::kNone || other.kind == Kind::kBool))
      return kind == other.kind && subject == other;
  }
  arguments.limit(name, 0);
  for (const auto& [test, own] : {std::pair("undefined", Kind::kUndefined),
                                  {"none", Kind::kNone},
                                  {"boolean", Kind::kBool},
                                  {"integer", Kind::kInteger},
                                  {"float", Kind::kReal},
                                  {"string", Kind::kText},
                                  {"mapping", Kind::kMap}}) {
    if (name == test) return kind == own;
  }
  if (name == "defined") return kind != Kind::kUndefined;
  if (name == "number") return subject.is_number();
  if (name == "true" || name == "false") return kind == Kind::kBool && subject.is_true() == (name == "true");
  if (kind < Kind::kNamespace &&
      (name == "iterable" || (name == "sequence" && subject.shape <= Shape::kTuple)))
    return subject.parts || kind == Kind::kText || kind == Kind::kUndefined;
  if (name == "odd" || name == "even") return (subject.integer() % 2 != 0) == (name == "odd");
  fail_lacking(fmt::format("the test '{:.40}'", name));
}

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  if (name == "default" || name == "d") {
    arguments.limit(name, 2, "boolean");
    const bool is_missing =
        arguments.get(1, "boolean").is_true() ? !subject.is_true() : subject.kind == Kind::kUndefined;
    return !is_missing ? subject : arguments.listed.empty() ? Value::of_text("") : arguments.get(0);
  }
  if (name == "format")
    return arguments.limit(name, SIZE_MAX), percent_filled(subject.printed(), arguments.listed);
  if (name == "tojson") {
    arguments.limit(name, arguments.get(0, "ensure_ascii").is_true() ? 0 : 1, "ensure_ascii");
    return Value::of_text(subject.json());
  }
  if (is_among(name, "string int float items dictsort")) arguments.limit(name, 0);
  if (name == "string") return Value::of_text(subject.printed());
  if (name == "int" || name == "float") return number_of(name, subject);
  if (name == "items")
    return list_of(
        subject.kind == Kind::kUndefined ? std::vector<Value>() : entries_of(subject, /*with_keys=*/true),
        Shape::kGenerator);
  if (name == "dictsort") {
    std::vector<Value> entries = entries_of(subject, /*with_keys=*/true);
    std::ranges::stable_sort(entries, is_less, [](const Value& entry) {
      const Value& key = entry.parts->front();
      return key.is_number() ? key : recased("lower", key.text, /*is_filter=*/true);
    });
    return list_of(std::move(entries));
  }
  if (std::optional<Value> result = list_filter(name, subject, arguments)) return *std::move(result);
  if (std::optional<Value> result = text_function(name, subject.printed(), arguments, /*is_filter=*/true))
    return *std::move(result);
  fail_lacking(fmt::format("the filter '{:.40}'", name));
}

Value call_method(std::string_view name, const Value& owner, const Arguments& arguments) {
  if (owner.kind == Kind::kUndefined) owner.member(Value::of_text(name), /*is_dotted=*/true);
  if (owner.kind == Kind::kMap && name == "get" && !arguments.listed.empty()) {
    arguments.limit(name, 2);
    return owner.has(arguments.get(0))   ? owner.at(arguments.get(0))
           : arguments.listed.size() > 1 ? arguments.get(1)
                                         : Value{Kind::kNone};
  }
  if (owner.kind == Kind::kMap && is_among(name, "keys items values")) {
    arguments.limit(name, 0);
    return list_of(name == "keys" ? owner.items() : entries_of(owner, name == "items"), Shape::kView);
  }
  if (owner.kind == Kind::kText) {
    if (std::optional<Value> result = text_method(name, owner, arguments)) return *std::move(result);
  }
  fail_lacking(fmt::format("the method '{:.40}'", name));
}

}  // namespace weigh::jinja
