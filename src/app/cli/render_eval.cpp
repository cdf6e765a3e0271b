#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/cli/render.h"
#include "app/cli/table.h"
#include "app/cli/terminal.h"
#include "app/report/cache.h"
#include "app/report/calibrate.h"
#include "app/report/diff.h"
#include "app/report/eval.h"
#include "app/report/pick.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "run/eval/statistics.h"
#include "run/eval/verdict.h"

namespace weigh {
namespace {

constexpr std::size_t kShownItems = 5;

std::string divergence_text(double divergence) {
  return fmt::format("{:.{}f}", divergence, divergence > 0 && divergence < 0.001 ? 6 : 4);
}

Text verdict_text(const Candidate& candidate) {
  return candidate.passes() ? Text("passes", Style::kGreen)
                            : Text(candidate.error.empty() ? "fails" : "not measured", Style::kRed);
}

// Null unless the models predict no tokens.
const Likeness* any_likeness(const EvalReport& report) {
  for (const Candidate& candidate : report.candidates) {
    if (const std::optional<Likeness>& likeness = candidate.assessment.likeness) return &*likeness;
  }
  return nullptr;
}

std::string share_text(const Estimate& share) {
  return fmt::format("{:.1f}% ({:.0f}-{:.0f})", 100 * share.mean, 100 * share.low, 100 * share.high);
}

std::vector<std::string> summary_titles(const EvalReport& report) {
  std::vector<std::string> titles = {"Candidate", ">Size", "?>Bits"};
  if (const Likeness* likeness = any_likeness(report)) {
    if (likeness->cosine) titles.insert(titles.end(), {">Mean cosine", ">Least"});
    titles.push_back(fmt::format(">Same {}", agreement_name(likeness->use)));
  } else {
    titles.insert(titles.end(),
                  {">Mean KLD", "?95% interval", "~>99th pct", ">Same top token", "~>Perplexity ratio"});
  }
  titles.emplace_back("Verdict");
  return titles;
}

void print_summary(const EvalReport& report) {
  const std::vector<std::string> titles = summary_titles(report);
  Table table(titles);
  for (const Candidate& candidate : report.candidates) {
    std::vector<Text> row = {
        candidate.label + (candidate.is_weight_error_only ? " *" : ""),
        candidate.bytes ? format_bytes(*candidate.bytes) : "",
        candidate.bits_per_weight ? fmt::format("{:.2f}", *candidate.bits_per_weight) : ""};
    if (const std::optional<Quality>& quality = candidate.assessment.quality) {
      const Estimate& ratio = quality->perplexity_ratio;
      row.insert(row.end(), {divergence_text(quality->divergence.mean),
                             divergence_text(quality->divergence.low) + " to " +
                                 divergence_text(quality->divergence.high),
                             divergence_text(quality->divergence_p99), share_text(quality->agreement),
                             fmt::format("{:.3f} ({:.2f}-{:.2f})", ratio.mean, ratio.low, ratio.high)});
    }
    if (const std::optional<Likeness>& likeness = candidate.assessment.likeness) {
      if (likeness->cosine)
        row.insert(row.end(), {fmt::format("{:.5f}", likeness->cosine->mean),
                               fmt::format("{:.4f}", likeness->least_cosine)});
      row.emplace_back(share_text(likeness->agreement));
    }
    row.resize(titles.size() - 1);
    row.push_back(verdict_text(candidate));
    table.add_row(std::move(row));
  }
  print_line();
  table.print();
  if (std::ranges::any_of(report.candidates, &Candidate::is_weight_error_only))
    print_line(
        {"* Weight error only: decoded to 16 bits, so its own runtime's rounding is not seen.", Style::kDim});
}

void print_slices(const EvalReport& report) {
  std::optional<Table> table;
  for (const Candidate& candidate : report.candidates) {
    if (candidate.assessment.slices.size() < 2) continue;
    std::vector<std::string> titles = {"KLD by slice"};
    std::vector<Text> row = {candidate.label};
    for (const SliceQuality& slice : candidate.assessment.slices) {
      titles.push_back(">" + slice.name);
      row.emplace_back(divergence_text(slice.quality.divergence.mean) + (slice.passes ? " " : "!"),
                       slice.passes ? Style::kPlain : Style::kRed);
    }
    if (!table) table.emplace(titles);
    table->add_row(std::move(row));
  }
  if (!table) return;
  print_line();
  table->print();
}

std::string clipped(std::string_view text) {
  text = trim(text);
  std::size_t end = std::min<std::size_t>(text.size(), 100);
  while (end < text.size() && (text[end] & 0xc0) == 0x80) ++end;
  return replace_all(text.substr(0, end), "\n", " ") + (end < text.size() ? "..." : "");
}

void print_checks(const Candidate& candidate) {
  const Assessment& assessment = candidate.assessment;
  if (assessment.rates.empty()) return;
  Table table({"Checks", ">Asked", ">Baseline", ">" + candidate.label});
  for (const PassRate& rate : assessment.rates) {
    if (!rate.name.empty() && assessment.rates.size() == 2) continue;
    table.add_row(
        {rate.name.empty() ? "all" : rate.name, format_exact(rate.asked),
         fmt::format("{:.0f}%", 100 * rate.baseline_rate()),
         Text(fmt::format("{:.0f}%", 100 * rate.rate()), rate.passes ? Style::kPlain : Style::kRed)});
  }
  print_line();
  table.print();
  for (const ChangedAnswer& change :
       std::span(assessment.changed).first(std::min(kShownItems, assessment.changed.size()))) {
    print_line(fmt::format("  line {} now {}: {}", change.line, change.passes ? "passes" : "fails",
                           clipped(change.prompt)));
    print_line("    was: " + clipped(change.baseline));
    print_line("    now: " + clipped(change.answer));
  }
  if (assessment.changed.size() > kShownItems)
    print_line(fmt::format("  --json has {} more.", assessment.changed.size() - kShownItems));
  std::vector<ChangedAnswer> both = assessment.failed;
  std::erase_if(both, [&](const ChangedAnswer& answer) {
    return std::ranges::count(assessment.changed, answer.line, &ChangedAnswer::line) > 0;
  });
  for (const ChangedAnswer& answer : std::span(both).first(std::min(kShownItems, both.size()))) {
    print_line(fmt::format("  line {} fails, for the baseline too: {}", answer.line, clipped(answer.prompt)));
    print_line("    got: " + clipped(answer.answer));
  }
  if (both.size() > kShownItems)
    print_line(fmt::format("  --json has {} more that fail.", both.size() - kShownItems));
  if (assessment.reworded > 0)
    print_line(fmt::format("  {} changed in wording only.", counted(assessment.reworded, "answer")));
}

void print_differences(const Candidate& candidate) {
  for (const Difference& difference :
       std::span(candidate.differences).first(std::min(kShownItems, candidate.differences.size()))) {
    const SettingDiff& setting = difference.setting;
    print_line({fmt::format("{}: {} is {}; the baseline's is {}", candidate.label, setting.key,
                            clipped(setting.b.value_or("missing")), clipped(setting.a.value_or("missing"))),
                difference.is_serious ? Style::kRed : Style::kDim});
  }
  if (candidate.differences.size() > kShownItems)
    print_line(fmt::format("{}: --json has {} more differences.", candidate.label,
                           candidate.differences.size() - kShownItems));
}

void print_results(const EvalReport& report) {
  const Thresholds& limits = report.thresholds;
  print_line(Text("Baseline ")
                 .add(report.baseline.label, Style::kBold)
                 .add(report.was_baseline_cached ? ", from the cache" : ""));
  if (report.tokens > 0) {
    print_line(
        fmt::format("{} tokens in windows of {}. To pass: mean KLD at most {:g}, and {:g} on any slice",
                    format_exact(report.tokens), format_exact(report.context), limits.max_divergence,
                    kSliceAllowance * limits.max_divergence));
  }
  if (const Likeness* likeness = any_likeness(report))
    print_line(
        fmt::format("{} passages. To pass: {}{:g}% of the same {}", likeness->passages,
                    likeness->cosine ? fmt::format("a mean cosine of {:g}, and ", limits.min_cosine) : "",
                    100 * limits.min_likeness, agreement_name(likeness->use)));
  for (const Candidate& candidate : report.candidates) print_differences(candidate);
  print_summary(report);
  print_slices(report);
  for (const Candidate& candidate : report.candidates) print_checks(candidate);
  print_line();
  for (const auto& [a, b] : report.ties)
    print_line(fmt::format("{} and {} cannot be told apart on these tokens.", report.candidates[a].label,
                           report.candidates[b].label));
}

}  // namespace

void render(const EvalReport& report) {
  print_results(report);
  for (const Candidate& candidate : report.candidates) {
    const std::vector<std::string>& failures = candidate.assessment.failures;
    if (failures.empty()) continue;
    print_line(fmt::format("{} fails: {}{}.", candidate.label, failures.front(),
                           failures.size() > 1 ? fmt::format(", and {} more", failures.size() - 1) : ""));
  }
  if (report.chosen)
    print_line(
        Text("The lightest that passes is ").add(report.candidates[*report.chosen].source, Style::kBold));
}

void render(const PickReport& report) {
  if (!report.candidates.empty()) print_results(report);
  if (!report.chosen) return print_line(report.reason);
  const Candidate& chosen = report.candidates[*report.chosen];
  print_line(Text("Kept ")
                 .add(chosen.source, Style::kBold)
                 .add(fmt::format(" ({}) after {}. Serve it:", format_bytes(*chosen.bytes),
                                  format_duration(report.seconds))));
  print_line("  " + report.command);
  for (const std::string& note : report.notes) print_line(note);
}

void render(const PublishReport& report) {
  if (report.written.dry_run) return render(report.written);
  print_results(report);
  print_line(Text("Wrote ")
                 .add(report.folder, Style::kBold)
                 .add(fmt::format(
                     ": {} and their card, in {}. Upload it:", counted(report.candidates.size(), "quant"),
                     format_duration(report.written.seconds))));
  print_line("  " + report.upload_command);
}

void render(const CalibrateReport& report) {
  print_line(Text("Wrote ")
                 .add(report.path, Style::kBold)
                 .add(fmt::format(": the inputs of {} over {}", counted(report.matrices, "weight"),
                                  counted(report.tokens, "token"))));
  print_line(
      fmt::format("Give it to weigh quantize or llama-quantize as --imatrix {}", shell_quote(report.path)));
}

void render(const CacheReport& report) {
  print_line({report.folder, Style::kBold});
  Table table({"Kind", ">Files", ">Size", "Holds", ""});
  for (const CacheUsage& usage : report.kinds)
    table.add_row({usage.kind.name, format_exact(usage.files), format_bytes(usage.bytes), usage.kind.holds,
                   usage.is_cleared ? "cleared" : ""});
  table.print();
  print_line(fmt::format("Beyond {}, what was used longest ago is removed. WEIGH_CACHE_LIMIT sets that.",
                         format_bytes(report.limit_bytes)));
}

}  // namespace weigh
