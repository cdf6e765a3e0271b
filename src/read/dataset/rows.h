// Cuts a stream of JSON or CSV into rows, without parsing those that nobody asks for.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/json_node.h"
#include "base/core/sizes.h"

namespace weigh {

inline constexpr std::uint64_t kMaxRowBytes = 256 * kMiB;

enum class TextFormat : std::uint8_t { kPlain, kJson, kCsv };

// By the name's ending, or else by the start of the content.
TextFormat text_format(std::string_view name, std::string_view start);

struct RawRow {
  std::string text;                // of JSON
  std::vector<std::string> cells;  // of CSV
  std::uint64_t line = 0;
  // One of the smaller objects that a long one is cut into. Each has some of the items of its lists.
  bool is_piece = false;

  std::uint64_t bytes() const;
};

using VisitRow = std::function<void(RawRow&&)>;

class RowCutter {
 public:
  virtual ~RowCutter() = default;

  virtual void add(std::string_view text, const VisitRow& visit) = 0;
  // Throws if the text has ended inside a row.
  virtual void end(const VisitRow& visit) = 0;
  // True between the lines of JSON Lines, where the reader may jump to the start of any other line.
  virtual bool is_one_a_line() const { return false; }
  virtual void drop_unfinished() {}

  // A row of a CSV becomes an object of texts.
  virtual JsonNode parse(const RawRow& row) const = 0;
};

// For any run of values, such as one a line. An array at the top stands for its items. With
// `gives_pieces`, a long object at the start comes in pieces.
std::unique_ptr<RowCutter> json_cutter(std::string name, bool gives_pieces);
// The first row names the columns, which commas, semicolons or tabs part.
std::unique_ptr<RowCutter> csv_cutter(std::string name);

// Throws if a row that is not yet closed has outgrown the limit.
void require_short_row(const std::string& name, std::uint64_t line, std::uint64_t bytes);
[[noreturn]] void fail_unclosed_row(const std::string& name, std::uint64_t line);

}  // namespace weigh
