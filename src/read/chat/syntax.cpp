#include "read/chat/syntax.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/chat/tokens.h"

namespace weigh::jinja {
namespace {

// From the loosest to the tightest. "not" stands before its operand.
constexpr auto kOperators =
    std::to_array<std::string_view>({"or", "and", "not", "== != < > <= >= in", "+ -", "~", "* / // %", "**"});

Node literal(Value value) { return {Form::kLiteral, "", {}, std::move(value)}; }

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(tokens_of(source)) {}

  Node whole() { return body(""); }

 private:
  // Counts the calls that are open, so that no template can exhaust the stack.
  class Descent {
   public:
    explicit Descent(Parser& parser) : depth_(parser.depth_) {
      if (++depth_ > kMostNesting) parser.refuse("less nesting");
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  bool sees(std::string_view texts, std::size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.word == Word::kName || token.word == Word::kSign) && is_among(token.text, texts);
  }

  std::string take() { return tokens_[std::min(next_++, tokens_.size() - 1)].text; }
  bool skip(std::string_view text) { return sees(text) && !take().empty(); }

  [[noreturn]] void refuse(std::string_view wanted) const {
    fail("line {} needs {} {}", peek().line, wanted,
         peek().word == Word::kEnd ? "at its end" : fmt::format("where it has '{:.30}'", peek().text));
  }

  void expect(std::string_view text) {
    if (!skip(text)) refuse(fmt::format("'{}'", text));
  }

  std::string expect(Word word, std::string_view wanted) {
    if (peek().word != word) refuse(wanted);
    return take();
  }

  std::string name() { return expect(Word::kName, "a name"); }
  void close() { expect(Word::kClose, "the end of its tag"); }

  void adopt(Node& parent, Node child) const {
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.height > kMostNesting) refuse("less nesting");
    parent.children.push_back(std::move(child));
  }

  template <typename... Children>
  Node node(Form form, std::string text, Children... children) const {
    Node made{form, std::move(text)};
    (adopt(made, std::move(children)), ...);
    return made;
  }

  // Stops at the word of a statement among `ends`, and leaves that to be taken.
  Node body(std::string_view ends) {
    const Descent descent(*this);
    Node all{Form::kBody};
    for (;;) {
      const Word word = peek().word;
      if (word == Word::kEnd && ends.empty()) return all;
      if (word == Word::kEnd) refuse(fmt::format("'{}'", split(ends, ' ').back()));
      const std::string text = take();
      if (word == Word::kStatement && sees(ends)) return all;
      adopt(all, word == Word::kText    ? literal(Value::of_text(text))
                 : word == Word::kPrint ? tuple()
                                        : statement());
      if (word != Word::kText) close();
    }
  }

  Node block(std::string_view end) {
    close();
    Node inner = body(end);
    take();
    return inner;
  }

  Node statement() {
    if (skip("if")) return branches();
    if (skip("for")) return loop();
    if (skip("set")) return assignment();
    if (skip("macro")) return macro();
    if (sees("break continue")) return node(Form::kJump, take());
    if (skip("raw")) return block("endraw");
    if (skip("generation")) return node(Form::kScope, "", block("endgeneration"));
    if (skip("filter"))
      return filtered_block(with_arguments(node(Form::kFilter, name(), Node())), "endfilter");
    if (!sees("call with do block")) refuse("a statement");
    const std::string kind = take();
    while (peek().word != Word::kClose && peek().word != Word::kEnd) take();
    if (kind != "do") block("end" + kind);
    return node(Form::kForeign, kind);
  }

  Node branches() {
    const Descent descent(*this);
    Node condition = tuple();
    skip(":");
    close();
    Node then = body("elif else endif");
    const std::string word = take();
    Node otherwise = word == "elif" ? branches() : word == "else" ? block("endif") : Node();
    return node(Form::kIf, "", std::move(condition), std::move(then), std::move(otherwise));
  }

  Node target() {
    const Descent descent(*this);
    Node all{Form::kList};
    do {
      if (skip("(")) {
        adopt(all, target());
        expect(")");
        continue;
      }
      Node variable = node(Form::kVariable, name());
      adopt(all, skip(".") ? node(Form::kMember, name(), std::move(variable)) : std::move(variable));
    } while (skip(","));
    return all.children.size() == 1 ? std::move(all.children.front()) : std::move(all);
  }

  Node loop() {
    Node made = node(Form::kFor, "", target());
    expect("in");
    adopt(made, operation(0));
    adopt(made, skip("if") ? expression() : Node());
    skip("recursive");
    close();
    adopt(made, body("else endfor"));
    adopt(made, take() == "else" ? block("endfor") : Node());
    return made;
  }

  // Its filters come before the text that they work on.
  Node filtered_block(Node first, std::string_view end) {
    Node value = suffixes(std::move(first), /*with_filters=*/true);
    Node* subject = &value;
    while (!subject->children.empty()) subject = &subject->children.front();
    Node text = node(Form::kScope, "", block(end));
    value.height += text.height;
    *subject = std::move(text);
    return value;
  }

  Node assignment() {
    Node made = node(Form::kSet, "", target());
    if (skip("=")) return adopt(made, tuple()), made;
    adopt(made, filtered_block(Node(), "endset"));
    return made;
  }

  Node macro() {
    Node parameters = node(Form::kMacro, name(), Node());
    expect("(");
    while (!skip(")")) {
      const std::string parameter = name();
      adopt(parameters, node(Form::kKeyword, parameter, skip("=") ? expression() : Node()));
      if (!sees(")")) expect(",");
    }
    Node made = node(Form::kMacro, parameters.name, block("endmacro"));
    for (Node& parameter : std::span(parameters.children).subspan(1)) adopt(made, std::move(parameter));
    if (peek().word == Word::kName) take();
    return made;
  }

  Node tuple() {
    Node first = expression();
    if (!sees(",")) return first;
    Node all = node(Form::kTuple, "", std::move(first));
    while (skip(",") && peek().word != Word::kClose && !sees(")")) adopt(all, expression());
    return all;
  }

  Node expression() {
    const Descent descent(*this);
    Node value = operation(0);
    while (skip("if")) {
      Node condition = operation(0);
      value =
          node(Form::kIf, "", std::move(condition), std::move(value), skip("else") ? expression() : Node());
    }
    return value;
  }

  Node operation(std::size_t level) {
    if (level == kOperators.size()) return suffixes(signed_atom(), /*with_filters=*/true);
    if (kOperators[level] == "not") {
      if (!skip("not")) return operation(level + 1);
      const Descent descent(*this);
      return node(Form::kOperation, "not", operation(level));
    }
    Node left = operation(level + 1);
    const bool compares = kOperators[level].ends_with(" in");
    for (int count = 0; sees(kOperators[level]) || (compares && sees("not") && sees("in", 1)); ++count) {
      const bool is_negated = skip("not");
      const std::string sign = take();
      left = node(Form::kOperation, sign, std::move(left), operation(level + 1));
      if (is_negated) left = node(Form::kOperation, "not", std::move(left));
      if (compares && count > 0) left = node(Form::kForeign, "a < b < c");
    }
    return left;
  }

  Node signed_atom() {
    const Descent descent(*this);
    if (!sees("- +")) return suffixes(atom(), /*with_filters=*/false);
    const std::string sign = take();
    return node(Form::kOperation, sign, signed_atom());
  }

  Node atom() {
    if (sees("true True false False")) return literal(Value::of_flag(to_lower(take()) == "true"));
    if (skip("none None")) return literal({Kind::kNone});
    if (peek().word == Word::kName) return node(Form::kVariable, take());
    if (peek().word == Word::kNumber) {
      const std::string digits = replace_all(take(), "_", "");
      const std::optional<double> number = parse_real(digits);
      const bool is_whole = digits.find_first_not_of("0123456789") == std::string::npos;
      if (!number || *number >= 1e15 || (*number != 0 && *number < 1e-4) ||
          (is_whole && digits.size() > 1 && digits[0] == '0'))
        return node(Form::kForeign, digits);
      return literal({is_whole ? Kind::kInteger : Kind::kReal, *number});
    }
    if (peek().word == Word::kString) {
      std::string text;
      while (peek().word == Word::kString) text += take();
      return literal(Value::of_text(text));
    }
    if (sees("[ {")) return collection();
    if (!skip("(")) refuse("a value");
    Node inner = sees(")") ? Node{Form::kTuple} : tuple();
    expect(")");
    return inner;
  }

  Node collection() {
    const bool is_map = take() == "{";
    const std::string_view end = is_map ? "}" : "]";
    Node all{is_map ? Form::kMap : Form::kList};
    while (!skip(end)) {
      adopt(all, expression());
      if (is_map) {
        expect(":");
        adopt(all, expression());
      }
      if (!sees(end)) expect(",");
    }
    return all;
  }

  Node with_arguments(Node call) {
    if (!skip("(")) return call;
    while (!skip(")")) {
      const bool is_spread = skip("* **");
      const std::string keyword = peek().word == Word::kName && sees("=", 1) ? take() : "";
      if (!keyword.empty()) take();
      Node value = expression();
      adopt(call, is_spread         ? node(Form::kForeign, "*")
                  : keyword.empty() ? std::move(value)
                                    : node(Form::kKeyword, keyword, std::move(value)));
      if (!sees(")")) expect(",");
    }
    return call;
  }

  Node subscript(Node owner) {
    Node made = node(Form::kIndex, "", std::move(owner), sees(":") ? literal({Kind::kNone}) : expression());
    for (int bound = 0; bound < 2 && (made.form == Form::kSlice || sees(":")); ++bound) {
      made.form = Form::kSlice;
      adopt(made, skip(":") && !sees(": ]") ? expression() : literal({Kind::kNone}));
    }
    expect("]");
    return made;
  }

  Node test(Node subject) {
    const bool is_negated = skip("not");
    Node made = node(Form::kTest, name(), std::move(subject));
    const bool has_bare_argument = peek().word == Word::kString || peek().word == Word::kNumber ||
                                   sees("[ {") ||
                                   (peek().word == Word::kName && !sees("else or and if is in not"));
    if (has_bare_argument) {
      adopt(made, signed_atom());
    } else {
      made = with_arguments(std::move(made));
    }
    return is_negated ? node(Form::kOperation, "not", std::move(made)) : made;
  }

  Node suffixes(Node value, bool with_filters) {
    for (;;) {
      if (skip(".")) {
        value = peek().word == Word::kNumber ? node(Form::kIndex, "", std::move(value), atom())
                                             : node(Form::kMember, name(), std::move(value));
      } else if (skip("[")) {
        value = subscript(std::move(value));
      } else if (sees("(")) {
        value = with_arguments(node(Form::kCall, "", std::move(value)));
      } else if (with_filters && skip("|")) {
        value = with_arguments(node(Form::kFilter, name(), std::move(value)));
      } else if (with_filters && skip("is")) {
        value = test(std::move(value));
      } else {
        return value;
      }
    }
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Node parse(std::string_view source) {
  if (source.size() > kMostValueBytes) fail("it is over the limit of {} bytes", kMostValueBytes);
  return Parser(replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n")).whole();
}

}  // namespace weigh::jinja
