#include "read/chat/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/chat/value.h"

namespace weigh::jinja {
namespace {

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || (letter & 0x80) != 0;
}

void append_utf8(std::string& text, std::string_view digits, int base) {
  std::uint32_t code = 0;
  if (std::from_chars(digits.begin(), digits.end(), code, base).ptr != digits.end() || code > 0x10ffff)
    fail("'{}' is not the code of a character", digits);
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> 6 * more);
  for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

class Cutter {
 public:
  // Jinja drops one line end at the end of a template.
  explicit Cutter(std::string_view source)
      : rest_(source.substr(0, source.size() - (source.ends_with('\n') ? 1 : 0))) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      cut_text();
      if (!rest_.empty()) cut_tag();
    }
    add(Word::kEnd, "");
    return std::move(tokens_);
  }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    if (!taken.empty()) is_at_line_start_ = taken.ends_with('\n');
    return taken;
  }

  bool skip(std::string_view start) { return rest_.starts_with(start) && !take(start.size()).empty(); }
  void add(Word word, std::string_view text) { tokens_.push_back({word, std::string(text), line_}); }

  std::size_t next_tag() const {
    const std::size_t raw_end = is_raw_ ? rest_.rfind("{%", rest_.find("endraw")) : std::string_view::npos;
    if (is_raw_) return raw_end;
    std::size_t at = rest_.find('{');
    while (at != std::string_view::npos &&
           (at + 1 == rest_.size() || !contains("{%#", rest_.substr(at + 1, 1))))
      at = rest_.find('{', at + 1);
    return at;
  }

  void cut_text() {
    const bool starts_line = is_at_line_start_;
    std::string_view text = take(next_tag());
    const char sign = rest_.size() > 2 ? rest_[2] : ' ';
    const std::size_t indent = text.rfind('\n') + 1;
    if (sign == '-') {
      text = right_stripped(text);
    } else if (sign != '+' && !rest_.empty() && !rest_.starts_with("{{") && (indent > 0 || starts_line) &&
               left_stripped(text.substr(indent)).empty()) {
      text = text.substr(0, indent);
    }
    if (!text.empty()) add(Word::kText, text);
  }

  bool opens_raw() const {
    return tokens_.size() > 1 && tokens_[tokens_.size() - 2].word == Word::kStatement &&
           tokens_.back().text == "raw";
  }

  // True once the tag has ended.
  bool cut_end(std::string_view end) {
    if (skip("-" + std::string(end))) return take(rest_.size() - left_stripped(rest_).size()), true;
    if (end != "}}" && skip("+" + std::string(end))) return true;
    if (!skip(end)) return false;
    if (end == "#}" || (end == "%}" && !opens_raw())) skip("\n");
    return true;
  }

  void cut_tag() {
    const std::size_t first_line = line_;
    const char kind = take(2)[1];
    const std::string_view end = kind == '{' ? "}}" : kind == '%' ? "%}" : "#}";
    if (!skip("-")) skip("+");
    if (kind != '#') add(kind == '{' ? Word::kPrint : Word::kStatement, "");
    for (int braces = 0; braces > 0 || !cut_end(end);) {
      if (rest_.empty()) fail("the tag on line {} does not end with {}", first_line, end);
      braces += kind == '#' ? 0 : rest_.starts_with('{') ? 1 : rest_.starts_with('}') && braces > 0 ? -1 : 0;
      if (kind == '#' || contains(" \t\n\v\f", rest_.substr(0, 1))) {
        take(1);
      } else {
        cut_word();
      }
    }
    if (kind == '#') return;
    is_raw_ = opens_raw();
    add(Word::kClose, end);
  }

  void cut_word() {
    const char first = rest_.front();
    const auto name_end = [&](std::size_t from) {
      return static_cast<std::size_t>(
          std::find_if_not(rest_.begin() + static_cast<std::ptrdiff_t>(from), rest_.end(), is_in_name) -
          rest_.begin());
    };
    const auto is_digit_at = [&](std::size_t at) {
      return at < rest_.size() && std::isdigit(static_cast<unsigned char>(rest_[at])) != 0;
    };
    if (first == '"' || first == '\'') return cut_string();
    if (is_digit_at(0)) {
      const std::size_t whole = name_end(0);
      const bool has_fraction =
          rest_.substr(whole).starts_with('.') && is_digit_at(whole + 1) && tokens_.back().text != ".";
      return add(Word::kNumber, take(has_fraction ? name_end(whole + 1) : whole));
    }
    if (is_in_name(first)) return add(Word::kName, take(name_end(0)));
    add(Word::kSign,
        take(std::ranges::count(split("== != <= >= // **", ' '), rest_.substr(0, 2)) > 0 ? 2 : 1));
  }

  void cut_string() {
    const std::size_t first_line = line_;
    const std::string_view quote = take(1);
    std::string text;
    while (!skip(quote)) {
      if (rest_.empty()) fail("the string on line {} does not end", first_line);
      if (skip("\\") && !rest_.empty()) {
        cut_escape(text);
      } else {
        text += take(1);
      }
    }
    add(Word::kString, text);
  }

  void cut_escape(std::string& text) {
    if (const std::size_t octal = std::min(rest_.substr(0, 3).find_first_not_of("01234567"), std::size_t{3});
        octal > 0)
      return append_utf8(text, take(octal), 8);
    const char letter = take(1).front();
    if (letter == 'N') fail("line {} names a character, which weigh cannot read", line_);
    const std::size_t plain = std::string_view("abfvntr\\'\"").find(letter);
    const std::string_view digits = take(letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0);
    if (plain != std::string_view::npos) {
      text += "\a\b\f\v\n\t\r\\'\""[plain];
    } else if (!digits.empty()) {
      append_utf8(text, digits, 16);
    } else if (letter != '\n') {
      text += {'\\', letter};
    }
  }

  std::string_view rest_;
  std::vector<Token> tokens_;
  std::size_t line_ = 1;
  bool is_at_line_start_ = true;
  bool is_raw_ = false;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view source) { return Cutter(source).run(); }

}  // namespace weigh::jinja
