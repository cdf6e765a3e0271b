#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/dataset/rows.h"

namespace weigh {
namespace {

// RFC 4180, fed at most a line at a time. No CSV library is packaged for every way that weigh is built.
class CsvParser {
 public:
  explicit CsvParser(char separator) : separator_(separator) {}

  // True once a row is whole.
  bool add(std::string_view text) {
    bool is_whole = false;
    for (const char byte : text) {
      if (!ends_cell(byte)) continue;
      if (byte == separator_ || place_ != Place::kRowStart) cells_.push_back(std::exchange(cell_, {}));
      place_ = byte == separator_ ? Place::kCellStart : Place::kRowStart;
      is_whole = is_whole || byte != separator_;
    }
    return is_whole;
  }

  std::vector<std::string> take_cells() { return std::exchange(cells_, {}); }

 private:
  enum class Place : std::uint8_t { kRowStart, kCellStart, kBare, kQuoted, kAfterQuote };

  bool ends_cell(char byte) {
    if (place_ != Place::kQuoted && (byte == separator_ || byte == '\n' || byte == '\r')) return true;
    const bool is_first = place_ == Place::kRowStart || place_ == Place::kCellStart;
    if (byte == '"' && (is_first || place_ == Place::kQuoted)) {
      place_ = is_first ? Place::kQuoted : Place::kAfterQuote;
      return false;
    }
    if (is_first) place_ = Place::kBare;
    if (place_ == Place::kAfterQuote) {
      // A stray quote, as in "Yes" he said, is text. Left open, it would swallow the next rows.
      place_ = byte == '"' ? Place::kQuoted : Place::kBare;
      if (byte != '"') cell_ += '"';
    }
    cell_ += byte;
    return false;
  }

  char separator_;
  Place place_ = Place::kRowStart;
  std::string cell_;
  std::vector<std::string> cells_;
};

// The one that gives most cells.
char separator_of(std::string_view line) {
  return std::ranges::max({',', ';', '\t'}, {}, [&](char separator) {
    CsvParser trial(separator);
    trial.add(line);
    return trial.take_cells().size();
  });
}

class CsvCutter final : public RowCutter {
 public:
  explicit CsvCutter(std::string name) : name_(std::move(name)) {}

  void add(std::string_view text, const VisitRow& visit) override {
    while (!text.empty()) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      text.remove_prefix(line.size());
      if (row_bytes_ == 0) row_line_ = line_;
      require_short_row(name_, row_line_, row_bytes_ += line.size());
      if (line.ends_with('\n')) ++line_;
      if (parser_ ? parser_->add(line) : add_to_first_line(line)) finish_row(visit);
    }
  }

  void end(const VisitRow& visit) override {
    add("\n", visit);
    if (row_bytes_ > 0) fail_unclosed_row(name_, row_line_);
  }

  JsonNode parse(const RawRow& row) const override {
    const std::string origin = fmt::format("{}, line {}", name_, row.line);
    if (row.cells.size() > columns_.size())
      fail(
          "{} has {} cells, but the first row names only {}. Start the file with the columns' names, and put "
          "quotes around texts that hold '{}'.",
          origin, row.cells.size(), columns_.size(), printable({&separator_, 1}));
    std::vector<std::pair<std::string, std::string> > members;
    members.reserve(row.cells.size());
    for (std::size_t i = 0; i < row.cells.size(); ++i) members.emplace_back(columns_[i], row.cells[i]);
    return JsonNode::of_texts(members, origin);
  }

 private:
  bool add_to_first_line(std::string_view text) {
    first_line_ += text;
    if (!first_line_.ends_with('\n')) return false;
    const std::string line = std::exchange(first_line_, {});
    // "sep=;" is a hint to Excel.
    if (trim(line).empty() || line.starts_with("sep=")) {
      row_bytes_ = 0;
      return false;
    }
    separator_ = separator_of(line);
    return parser_.emplace(separator_).add(line);
  }

  void finish_row(const VisitRow& visit) {
    RawRow row{.cells = parser_ ? parser_->take_cells() : std::vector<std::string>(), .line = row_line_};
    row_bytes_ = 0;
    // Spreadsheets save empty rows, and empty cells after the last column.
    if (std::ranges::all_of(row.cells, &std::string::empty)) return;
    if (!columns_.empty()) {
      while (row.cells.size() > columns_.size() && row.cells.back().empty()) row.cells.pop_back();
      return visit(std::move(row));
    }
    for (const std::string& cell : row.cells) columns_.emplace_back(trim(cell));
  }

  std::string name_;
  std::string first_line_;
  std::optional<CsvParser> parser_;
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::uint64_t line_ = 1;
  std::uint64_t row_line_ = 1;
  std::uint64_t row_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RowCutter> csv_cutter(std::string name) {
  return std::make_unique<CsvCutter>(std::move(name));
}

}  // namespace weigh
