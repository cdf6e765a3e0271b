// Aligned columns.
#pragma once

#include <string_view>
#include <vector>

#include "app/cli/terminal.h"

namespace weigh {

class Table {
 public:
  // A title that starts with '>' aligns its column to the right. With no titled column, no heading prints.
  // Before that, '?' marks a column that is left out where the terminal is too narrow, and '~' one that goes
  // first.
  explicit Table(const std::vector<std::string>& titles);

  // Missing cells at the end are blank.
  void add_row(std::vector<Text> cells);
  void print() const;

 private:
  std::vector<bool> aligns_right_;
  std::string marks_;  // of each column, or a space
  std::vector<std::size_t> widths_;
  std::vector<std::vector<Text>> rows_;
};

}  // namespace weigh
