#include "app/cli/table.h"

#include <algorithm>
#include <numeric>

namespace weigh {

Table::Table(const std::vector<std::string>& titles) : widths_(titles.size()) {
  std::vector<Text> heading;
  for (std::string_view title : titles) {
    marks_ += title.starts_with('?') || title.starts_with('~') ? title.front() : ' ';
    if (marks_.back() != ' ') title.remove_prefix(1);
    aligns_right_.push_back(title.starts_with('>'));
    heading.emplace_back(title.substr(aligns_right_.back() ? 1 : 0), Style::kBold);
  }
  if (std::ranges::any_of(heading, &Text::width)) add_row(std::move(heading));
}

void Table::add_row(std::vector<Text> cells) {
  // One enormous name must not pad every other row to its length.
  constexpr std::size_t kWidest = 120;
  cells.resize(widths_.size());
  for (std::size_t column = 0; column < cells.size(); ++column) {
    widths_[column] = std::clamp(cells[column].width(), widths_[column], kWidest);
  }
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  std::vector<std::size_t> widths = widths_;
  const auto line_width = [&] {
    return std::accumulate(
        widths.begin(), widths.end(), std::size_t{0},
        [](std::size_t sum, std::size_t width) { return width > 0 ? sum + width + 2 : sum; });
  };
  for (const char mark : {'~', '?'}) {
    for (std::size_t column = widths.size(); column-- > 0 && line_width() > terminal_columns() + 2;) {
      if (marks_[column] == mark) widths[column] = 0;
    }
  }
  for (const std::vector<Text>& row : rows_) {
    Text line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0 && column > 0) continue;
      const std::string padding(widths_[column] - std::min(widths_[column], row[column].width()), ' ');
      line.add(aligns_right_[column] ? padding : "")
          .add_text(row[column])
          .add(aligns_right_[column] ? "" : padding)
          .add("  ");
    }
    print_line(line);
  }
}

}  // namespace weigh
