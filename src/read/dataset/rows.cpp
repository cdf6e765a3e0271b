#include "read/dataset/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {
namespace {

std::vector<std::string> cells_of(std::string_view row, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (is_quoted && row.substr(i).starts_with("\"\"")) {
      cells.back() += row[i++];
    } else if (row[i] == '"' && (is_quoted || i == 0 || row[i - 1] == separator)) {
      is_quoted = !is_quoted;
    } else if (row[i] == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += row[i];
    }
  }
  return cells;
}

// A row, or the start of one: {"name": or [{"name":
bool looks_like_json(std::string_view start) {
  start = trim(start);
  if (start.starts_with('[')) start = trim(start.substr(1));
  if (!start.starts_with('{')) return false;
  start = trim(start.substr(1));
  const std::size_t end = start.find('"', 1);
  return start.starts_with('"') && end != std::string_view::npos &&
         trim(start.substr(end + 1)).starts_with(':');
}

}  // namespace

TextFormat text_format(std::string_view name, std::string_view start) {
  std::string lower = to_lower(name);
  if (lower.ends_with(".gz")) lower.resize(lower.size() - 3);
  if (lower.ends_with(".csv") || lower.ends_with(".tsv")) return TextFormat::kCsv;
  if (lower.ends_with(".txt") || lower.ends_with(".md")) return TextFormat::kPlain;
  const bool is_named_json =
      lower.ends_with(".json") || lower.ends_with(".jsonl") || lower.ends_with(".ndjson");
  return is_named_json || looks_like_json(start) ? TextFormat::kJson : TextFormat::kPlain;
}

bool RowCutter::ends_json_row(char next) {
  if (row_.text.empty()) {
    if (std::string_view(" \t\n,").find(next) != std::string_view::npos) return false;
    if (next == (is_in_array_ ? ']' : '[') && !has_lists_as_rows_) {
      is_in_array_ = !is_in_array_;
      return false;
    }
    if (next != '{' && next != '[' && next != '"')
      fail("{} has no JSON row at line {}. Mend that line; if the file is plain text, end its name in .txt.",
           name_, line_);
  }
  row_.text += next;
  if (is_quoted_) {
    if (next == '\n')
      fail("{} has a text that is not closed at line {}. Mend or remove that row.", name_, line_);
    is_quoted_ = is_escaped_ || next != '"';
    is_escaped_ = !is_escaped_ && next == '\\';
  } else if (next == '"') {
    is_quoted_ = true;
  } else if (next == '{' || next == '[') {
    ++depth_;
  } else if (next == '}' || next == ']') {
    --depth_;
  }
  return depth_ == 0 && !is_quoted_;
}

// A quote opens a cell only at its start. `is_escaped_` is set right after one has closed it.
bool RowCutter::ends_csv_row(char next) {
  if (next == '\n' && !is_quoted_) return !row_.text.empty();
  const bool opens = row_.text.empty() || row_.text.back() == separator_ || is_escaped_ || columns_.empty();
  is_escaped_ = next == '"' && is_quoted_;
  if (next == '"') is_quoted_ = !is_quoted_ && opens;
  row_.text += next;
  return false;
}

void RowCutter::finish_row(const std::function<void(RawRow&&)>& visit) {
  has_long_rows_ = has_long_rows_ || row_.line != line_;
  is_escaped_ = false;
  RawRow row = std::exchange(row_, {});
  if (format_ == TextFormat::kCsv && columns_.empty()) {
    if (row.text.starts_with("sep=")) return;  // a hint to Excel
    separator_ = std::ranges::max({',', ';', '\t'}, {},
                                  [&](char separator) { return cells_of(row.text, separator).size(); });
    for (const std::string& cell : cells_of(row.text, separator_)) columns_.emplace_back(trim(cell));
    return;
  }
  ++rows_;
  visit(std::move(row));
}

void RowCutter::add(std::string_view text, const std::function<void(RawRow&&)>& visit) {
  if (line_ == 1 && row_.text.empty() && !is_in_array_) has_lists_as_rows_ = contains(text, "]\n[");
  for (const char next : text) {
    if (row_.text.empty()) row_.line = line_;
    if (format_ == TextFormat::kJson ? ends_json_row(next) : ends_csv_row(next)) finish_row(visit);
    if (next == '\n') ++line_;
  }
  if (row_.text.size() > kMaxRowBytes)
    fail("{} has a row of over {} from line {}. Close its brackets and quotes, or save one row a line.",
         name_, format_binary_bytes(kMaxRowBytes), row_.line);
}

void RowCutter::end(const std::function<void(RawRow&&)>& visit) {
  add("\n", visit);
  if (!row_.text.empty() || is_in_array_)
    fail("{} ends before the row or list at line {} is closed. Mend it, or copy the file again.", name_,
         row_.line);
}

void RowCutter::drop_unfinished() {
  row_ = {};
  depth_ = 0;
  is_quoted_ = is_escaped_ = false;
}

JsonNode RowCutter::parse(const RawRow& row) const {
  const std::string origin = fmt::format("{}, line {}", name_, row.line);
  // In brackets, since a bare text is no document.
  if (format_ == TextFormat::kJson) return JsonNode::parse("[" + row.text + "]", origin).items().front();
  const std::vector<std::string> cells = cells_of(row.text, separator_);
  if (cells.size() > columns_.size())
    fail(
        "{} has {} cells, but the first row names only {}. Start the file with the columns' names, and put "
        "quotes around texts that hold '{}'.",
        origin, cells.size(), columns_.size(), printable({&separator_, 1}));
  std::vector<std::pair<std::string, std::string>> members;
  members.reserve(cells.size());
  for (std::size_t i = 0; i < cells.size(); ++i) members.emplace_back(columns_[i], cells[i]);
  return JsonNode::of_texts(members, origin);
}

}  // namespace weigh
