#include <fmt/format.h>

#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/dataset/rows.h"

namespace weigh {
namespace {

// A file that is one object, as in {"data": [...]}, is given in pieces of about this size.
constexpr std::uint64_t kObjectPieceBytes = kMiB;
// An object with fewer members is a row, and stays whole.
constexpr std::uint64_t kLeastTableMembers = 256;

class JsonCutter final : public RowCutter {
 public:
  JsonCutter(std::string name, bool gives_pieces) : name_(std::move(name)), gives_pieces_(gives_pieces) {}

  void add(std::string_view text, const VisitRow& visit) override {
    if (line_ == 1 && row_.text.empty() && !is_in_array_) has_lists_as_rows_ = contains(text, "]\n[");
    for (const char next : text) {
      if (row_.text.empty()) row_.line = line_;
      if (ends_row(next, visit)) {
        has_long_rows_ = has_long_rows_ || row_.line != line_;
        ++rows_;
        visit(std::exchange(row_, {}));
      }
      if (next == '\n') ++line_;
    }
    require_short_row(name_, row_.line, row_.text.size());
  }

  void end(const VisitRow& visit) override {
    add("\n", visit);
    if (!row_.text.empty() || is_in_array_) fail_unclosed_row(name_, row_.line);
  }

  bool is_one_a_line() const override { return !is_in_array_ && rows_ > 1 && !has_long_rows_; }

  void drop_unfinished() override {
    row_ = {};
    open_.clear();
    is_quoted_ = is_escaped_ = false;
  }

  JsonNode parse(const RawRow& row) const override {
    // In brackets, since a bare text is no document.
    return JsonNode::parse("[" + row.text + "]", fmt::format("{}, line {}", name_, row.line)).items().front();
  }

 private:
  // A list or an object that is not yet closed, by its offsets in the row.
  struct Container {
    std::size_t key;  // or the bracket, in a list
    std::size_t bracket;
    std::size_t last_item;
    std::uint64_t items = 0;
  };

  bool ends_row(char next, const VisitRow& visit) {
    if (row_.text.empty() && !starts_row(next)) return false;
    if (next == ',' && !is_quoted_ && has_whole_piece()) {
      visit(take_piece());
      return false;
    }
    row_.text += next;
    const std::size_t size = row_.text.size();
    if (is_quoted_) {
      if (next == '\n')
        fail("{} has a text that is not closed at line {}. Mend or remove that row.", name_, line_);
      is_quoted_ = is_escaped_ || next != '"';
      is_escaped_ = !is_escaped_ && next == '\\';
    } else if (next == '"') {
      is_quoted_ = true;
    } else if (next == '{' || next == '[') {
      if (open_.size() == kMaxJsonDepth)
        fail("{} nests deeper than the limit of {} levels from line {}. Close that row's brackets.", name_,
             kMaxJsonDepth, row_.line);
      open_.push_back({open_.empty() ? 0 : open_.back().last_item, size - 1, size});
    } else if (next == '}' || next == ']') {
      open_.pop_back();
    } else if (next == ',') {
      open_.back().last_item = size;
      ++open_.back().items;
    }
    return open_.empty() && !is_quoted_;
  }

  bool starts_row(char next) {
    if (std::string_view(" \t\n,").find(next) != std::string_view::npos) return false;
    if (next == (is_in_array_ ? ']' : '[') && !has_lists_as_rows_) {
      is_in_array_ = !is_in_array_;
      return false;
    }
    if (next != '{' && next != '[' && next != '"')
      fail("{} has no JSON row at line {}. Mend that line; if the file is plain text, end its name in .txt.",
           name_, line_);
    return true;
  }

  bool has_whole_piece() const {
    const Container& inner = open_.back();
    return gives_pieces_ && rows_ == 0 && !is_in_array_ &&
           row_.text.size() - inner.bracket > kObjectPieceBytes &&
           (row_.text[inner.bracket] == '[' || inner.items >= kLeastTableMembers);
  }

  // Closes all that is open, and opens it again for the next piece.
  RawRow take_piece() {
    RawRow piece = std::exchange(row_, {.line = line_, .is_piece = true});
    piece.is_piece = true;
    std::string closing;
    for (Container& container : open_) {
      closing.insert(0, piece.text[container.bracket] == '[' ? "]" : "}");
      const std::size_t key = row_.text.size();
      row_.text.append(piece.text, container.key, container.bracket + 1 - container.key);
      container = {key, row_.text.size() - 1, row_.text.size()};
    }
    piece.text += closing;
    return piece;
  }

  std::string name_;
  bool gives_pieces_;
  RawRow row_;
  std::vector<Container> open_;
  std::uint64_t line_ = 1;
  std::uint64_t rows_ = 0;
  bool is_quoted_ = false;
  bool is_escaped_ = false;
  bool is_in_array_ = false;
  bool has_lists_as_rows_ = false;  // JSON Lines of bare chats
  bool has_long_rows_ = false;      // of several lines
};

}  // namespace

std::unique_ptr<RowCutter> json_cutter(std::string name, bool gives_pieces) {
  return std::make_unique<JsonCutter>(std::move(name), gives_pieces);
}

}  // namespace weigh
