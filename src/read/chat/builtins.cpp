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

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, ' '), name) > 0;
}
bool is_given(const Value& value) { return value.kind > Kind::kNone; }
Value list_of(std::vector<Value> items) { return Value::of_parts(Kind::kList, std::move(items)); }

// Throws before a text can grow far past the limit.
void grow(std::string& text, std::string_view more) {
  text += more;
  if (text.size() > kMostValueBytes) Value::of_text(text);
}

Value arithmetic(std::string_view sign, const Value& a, const Value& b) {
  const double x = a.number;
  const double y = b.number;
  if (y == 0 && is_among(sign, "/ // %")) fail("it divides by zero");
  const double result = sign == "+"    ? x + y
                        : sign == "-"  ? x - y
                        : sign == "*"  ? x * y
                        : sign == "/"  ? x / y
                        : sign == "//" ? std::floor(x / y)
                        : sign == "%"  ? x - y * std::floor(x / y)
                                       : std::pow(x, y);
  if (!std::isfinite(result)) fail("it makes too large a number");
  return {sign == "/" || a.kind == Kind::kReal || b.kind == Kind::kReal ? Kind::kReal : Kind::kInteger,
          result};
}

Value stripped(std::string_view name, std::string_view text, const Value& letters) {
  const std::string set = is_given(letters) ? letters.text : " \t\r\n";
  if (name != "rstrip") text.remove_prefix(std::min(text.find_first_not_of(set), text.size()));
  return Value::of_text(name == "lstrip" ? text : text.substr(0, text.find_last_not_of(set) + 1));
}

std::vector<Value> pieces_of(std::string_view text, const Value& separator, const Value& most) {
  const bool is_by_space = separator.text.empty();
  std::vector<Value> pieces;
  for (std::int64_t left = is_given(most) ? most.integer() : -1;; --left) {
    const std::size_t end = left == 0     ? std::string_view::npos
                            : is_by_space ? text.find_first_of(" \t\r\n")
                                          : text.find(separator.text);
    if (!is_by_space || (end > 0 && !text.empty())) pieces.push_back(Value::of_text(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + std::max<std::size_t>(separator.text.size(), 1));
  }
}

Value joined(const std::vector<Value>& items, std::string_view separator) {
  std::string text;
  for (const Value& item : items)
    grow(text, std::string(&item == items.data() ? "" : separator) + item.printed());
  return Value::of_text(text);
}

Value capitalised(std::string_view text, bool each_word) {
  std::string out = to_lower(text);
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (i == 0 || (each_word && std::isalnum(static_cast<unsigned char>(out[i - 1])) == 0))
      out[i] = to_upper(out.substr(i, 1)).front();
  }
  return Value::of_text(out);
}

// Fills each `hole` in turn. Python's other forms of a hole are refused.
Value filled(const std::string& text, std::string_view hole, const std::vector<Value>& values) {
  const std::vector<Value> pieces = pieces_of(text, Value::of_text(hole), {});
  if (pieces.size() != values.size() + 1) fail("it formats '{:.40}' in a way that weigh lacks", text);
  std::string out = pieces.front().text;
  for (std::size_t i = 0; i < values.size(); ++i) grow(out, values[i].printed() + pieces[i + 1].text);
  return Value::of_text(out);
}

// The methods of a text, most of which are filters too.
std::optional<Value> text_method(std::string_view name, const std::string& text, const Arguments& arguments) {
  const Value first = arguments.get(0);
  if (is_among(name, "trim strip lstrip rstrip")) return stripped(name, text, first);
  if (name == "lower" || name == "upper")
    return Value::of_text(name == "lower" ? to_lower(text) : to_upper(text));
  if (name == "title" || name == "capitalize") return capitalised(text, name == "title");
  if (name == "split") return list_of(pieces_of(text, first, arguments.get(1, "maxsplit")));
  if (name == "replace" && !first.text.empty())
    return joined(pieces_of(text, first, arguments.get(2)), arguments.get(1).text);
  if (name == "find")
    return Value{
        Kind::kInteger,
        contains(text, first.text)
            ? static_cast<double>(Value::of_text(text.substr(0, text.find(first.text))).items().size())
            : -1};
  if (name != "startswith" && name != "endswith") return std::nullopt;
  return Value::of_flag(std::ranges::any_of(
      first.kind == Kind::kList ? first.items() : std::vector{first}, [&](const Value& part) {
        return name == "startswith" ? text.starts_with(part.text) : text.ends_with(part.text);
      }));
}

Value entries_of(const Value& map, bool with_keys) {
  std::vector<Value> entries;
  for (std::size_t i = 0; map.kind == Kind::kMap && i < map.parts->size(); i += 2)
    entries.push_back(with_keys ? list_of({(*map.parts)[i], (*map.parts)[i + 1]}) : (*map.parts)[i + 1]);
  return list_of(std::move(entries));
}

Value selected(std::string_view name, std::vector<Value> items, const Arguments& arguments) {
  const std::size_t test_place = name.ends_with("attr") ? 1 : 0;
  const Value test = arguments.get(test_place);
  std::erase_if(items, [&](const Value& item) {
    const Value subject = test_place > 0 ? item.at(arguments.get(0)) : item;
    return name.starts_with("reject") == (is_given(test)
                                              ? passes_test(test.text, subject, arguments.get(test_place + 1))
                                              : subject.is_true());
  });
  return list_of(std::move(items));
}

std::optional<Value> list_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  if (!is_among(name, "list length count first last reverse join map select reject selectattr rejectattr"))
    return std::nullopt;
  const bool takes_none = name == "map" || name.starts_with("select") || name.starts_with("reject");
  std::vector<Value> items = takes_none && !subject.is_true() ? std::vector<Value>() : subject.items();
  if (name == "length" || name == "count") return Value::of_count(items.size());
  if (name == "first" || name == "last")
    return items.empty() ? Value() : name == "first" ? items.front() : items.back();
  if (name == "join") return joined(items, arguments.get(0, "d").text);
  if (name.starts_with("select") || name.starts_with("reject"))
    return selected(name, std::move(items), arguments);
  if (name == "reverse") std::ranges::reverse(items);
  for (std::size_t i = 0; name == "map" && i < items.size(); ++i)
    items[i] = arguments.listed.empty() ? items[i].at(arguments.get(0, "attribute"))
                                        : apply_filter(arguments.get(0).text, items[i], {});
  return list_of(std::move(items));
}

}  // namespace

Value Arguments::get(std::size_t place, const std::string& name) const {
  return place < listed.size() ? listed[place] : named.contains(name) ? named.at(name) : Value();
}

Value operate(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return Value::of_flag((a == b) == (sign == "=="));
  if (sign == "<" || sign == ">=") return Value::of_flag(is_less(a, b) == (sign == "<"));
  if (sign == ">" || sign == "<=") return Value::of_flag(is_less(b, a) == (sign == ">"));
  if (sign == "in") return Value::of_flag(b.has(a));
  if (sign == "~" || (sign == "+" && a.kind == Kind::kText && b.kind == Kind::kText))
    return Value::of_text(a.printed() + b.printed());
  if (a.is_number() && b.is_number()) return arithmetic(sign, a, b);
  if (sign == "+" && a.kind == Kind::kList && b.kind == Kind::kList) {
    std::vector<Value> items = a.items();
    items.insert(items.end(), b.parts->begin(), b.parts->end());
    return list_of(std::move(items));
  }
  if (sign == "%" && a.kind == Kind::kText)
    return filled(replace_all(a.text, "%d", "%s"), "%s", b.kind == Kind::kList ? b.items() : std::vector{b});
  if (sign != "*" || a.kind != Kind::kText)
    fail("it computes '{:.40}' {} '{:.40}'", a.printed(), sign, b.printed());
  std::string text;
  for (std::int64_t left = a.text.empty() ? 0 : b.integer(); left > 0; --left) grow(text, a.text);
  return Value::of_text(text);
}

Value slice_of(const Value& whole, const Value& start, const Value& stop, const Value& step) {
  const std::vector<Value> items = whole.items();
  const std::int64_t stride = is_given(step) ? step.integer() : 1;
  const std::int64_t size = std::ssize(items);
  if (stride == 0) fail("it slices in steps of zero");
  const std::int64_t low = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_start) {
    if (!is_given(given)) return is_start == (stride > 0) ? low : low + size;
    return std::clamp(given.integer() + (given.number < 0 ? size : 0), low, low + size);
  };
  std::vector<Value> taken;
  for (std::int64_t i = bound(start, /*is_start=*/true), end = bound(stop, /*is_start=*/false);
       stride > 0 ? i < end : i > end; i += stride)
    taken.push_back(items[i]);
  return whole.kind == Kind::kText ? joined(taken, "") : list_of(std::move(taken));
}

Value range_of(const Arguments& arguments) {
  const bool has_start = arguments.listed.size() > 1;
  const std::int64_t stop = arguments.get(has_start ? 1 : 0).integer();
  const std::int64_t step = arguments.listed.size() > 2 ? arguments.get(2).integer() : 1;
  std::vector<Value> numbers;
  for (std::int64_t i = has_start ? arguments.get(0).integer() : 0; step > 0 ? i < stop : i > stop;
       i += step) {
    if (std::ssize(numbers) == kLongestRange) fail("it counts past {}", kLongestRange);
    numbers.push_back({Kind::kInteger, static_cast<double>(i)});
  }
  return list_of(std::move(numbers));
}

bool passes_test(std::string_view name, const Value& subject, const Value& argument) {
  const Kind kind = subject.kind;
  for (const auto& [test, own] : {std::pair("undefined", Kind::kUndefined),
                                  {"none", Kind::kNone},
                                  {"boolean", Kind::kBool},
                                  {"integer", Kind::kInteger},
                                  {"float", Kind::kReal},
                                  {"string", Kind::kText},
                                  {"mapping", Kind::kMap},
                                  {"callable", Kind::kMacro}}) {
    if (name == test) return kind == own;
  }
  if (name == "defined") return kind != Kind::kUndefined;
  if (name == "number") return subject.is_number();
  if (name == "true" || name == "false") return kind == Kind::kBool && subject.is_true() == (name == "true");
  if (name == "iterable" || name == "sequence")
    return subject.parts || kind == Kind::kText || kind == Kind::kUndefined;
  if (name == "odd" || name == "even") return (subject.integer() % 2 != 0) == (name == "odd");
  if (is_among(name, "eq equalto sameas ==")) return subject == argument;
  if (is_among(name, "ne != in < > <= >="))
    return operate(name == "ne" ? "!=" : name, subject, argument).is_true();
  fail("it uses the test '{:.40}', which weigh lacks", name);
}

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  if (name == "default" || name == "d") {
    const bool is_missing =
        arguments.get(1, "boolean").is_true() ? !subject.is_true() : subject.kind == Kind::kUndefined;
    return is_missing ? arguments.get(0, "default_value") : subject;
  }
  if (name == "string" || name == "safe") return Value::of_text(subject.printed());
  if (name == "tojson") return Value::of_text(subject.json());
  if (name == "format") return operate("%", subject, list_of(arguments.listed));
  if (name == "items" || name == "dictsort") {
    std::vector<Value> entries = entries_of(subject, /*with_keys=*/true).items();
    if (name == "dictsort")
      std::ranges::stable_sort(entries, is_less, [](const Value& entry) { return entry.parts->front(); });
    return list_of(std::move(entries));
  }
  if (name == "float")
    return {Kind::kReal, subject.is_number() ? subject.number : parse_real(trim(subject.text)).value_or(0)};
  if (name == "int")
    return {Kind::kInteger,
            std::trunc(subject.is_number() ? subject.number : parse_real(trim(subject.text)).value_or(0))};
  if (std::optional<Value> result = list_filter(name, subject, arguments)) return *std::move(result);
  if (std::optional<Value> result = text_method(name, subject.printed(), arguments))
    return *std::move(result);
  fail("it uses the filter '{:.40}', which weigh lacks", name);
}

Value call_method(std::string_view name, const Value& owner, const Arguments& arguments) {
  if (owner.kind == Kind::kMap) {
    if (name == "get")
      return owner.has(arguments.get(0))   ? owner.at(arguments.get(0))
             : arguments.listed.size() > 1 ? arguments.get(1)
                                           : Value{Kind::kNone};
    if (name == "keys") return list_of(owner.items());
    if (name == "items" || name == "values") return entries_of(owner, name == "items");
  }
  if (owner.kind == Kind::kText) {
    if (name == "join") return joined(arguments.get(0).items(), owner.text);
    if (name == "format") return filled(owner.text, "{}", arguments.listed);
    if (std::optional<Value> result = text_method(name, owner.text, arguments)) return *std::move(result);
  }
  fail("it uses the method '{:.40}', which weigh lacks", name);
}

}  // namespace weigh::jinja
