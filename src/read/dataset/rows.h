// Cuts a stream of JSON or CSV into rows, without parsing those that nobody asks for.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/json_node.h"
#include "base/core/sizes.h"

namespace weigh {

inline constexpr std::uint64_t kMaxRowBytes = 256 * kMiB;

enum class TextFormat : std::uint8_t { kPlain, kJson, kCsv };

// By the name's ending, or else by the start of the content.
TextFormat text_format(std::string_view name, std::string_view start);

struct RawRow {
  std::string text;
  std::uint64_t line = 0;
};

// JSON is any run of values, such as one a line, and an array at the top stands for its items. The first row
// of a CSV names its columns, which commas, semicolons or tabs part.
class RowCutter {
 public:
  RowCutter(std::string name, TextFormat format) : name_(std::move(name)), format_(format) {}

  void add(std::string_view text, const std::function<void(RawRow&&)>& visit);
  // Throws if the text has ended inside a row.
  void end(const std::function<void(RawRow&&)>& visit);
  // True between the lines of JSON Lines, where the reader may jump to the start of any other line.
  bool is_one_a_line() const {
    return format_ == TextFormat::kJson && !is_in_array_ && rows_ > 1 && !has_long_rows_;
  }
  void drop_unfinished();

  // A row of a CSV becomes an object of texts.
  JsonNode parse(const RawRow& row) const;

 private:
  bool ends_json_row(char next);
  bool ends_csv_row(char next);
  void finish_row(const std::function<void(RawRow&&)>& visit);

  std::string name_;
  TextFormat format_;
  RawRow row_;
  std::uint64_t line_ = 1;
  std::uint64_t rows_ = 0;
  std::uint64_t depth_ = 0;
  bool is_quoted_ = false;
  bool is_escaped_ = false;
  bool is_in_array_ = false;
  bool has_lists_as_rows_ = false;  // JSON Lines of bare chats
  bool has_long_rows_ = false;      // of several lines
  char separator_ = ',';
  std::vector<std::string> columns_;
};

}  // namespace weigh
