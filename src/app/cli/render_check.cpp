#include <fmt/format.h>

#include <array>
#include <optional>
#include <utility>

#include "app/cli/render.h"
#include "app/cli/terminal.h"
#include "base/core/text.h"

namespace weigh {

void render(const CheckReport& report) {
  constexpr std::size_t kShownDetails = 10;
  constexpr std::array kStyles = {Style::kGreen, Style::kOrange, Style::kRed, Style::kDim};  // by Outcome
  print_line(Text(report.source, Style::kBold).add(report.revision.empty() ? "" : " at " + report.revision));
  std::optional<std::string> shown;
  for (const auto& [name, finding, file] : report.checks) {
    if (std::exchange(shown, file) != file) {
      print_line();
      if (!file.empty()) print_line({file, Style::kBold});
    }
    print_line(Text(outcome_name(finding.outcome), kStyles.at(static_cast<std::size_t>(finding.outcome)))
                   .add(fmt::format("  {:<13}  {}", replace_all(name, "_", " "), finding.summary)));
    for (std::size_t i = 0; i < std::min(finding.details.size(), kShownDetails); ++i)
      print_line("        " + finding.details[i]);
    if (finding.details.size() > kShownDetails) {
      print_line(
          fmt::format("        and {} more, which --json lists", finding.details.size() - kShownDetails));
    }
  }
  const std::size_t failed = report.count(Outcome::kFail);
  const std::size_t warned = report.count(Outcome::kWarn);
  print_line();
  print_line(Text(failed == 0 ? "No check failed" : counted(failed, "check") + " failed", Style::kBold)
                 .add(warned == 0 ? "." : fmt::format("; {}.", counted(warned, "warning"))));
}

}  // namespace weigh
