#include "app/publish/card.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/core/text.h"
#include "base/core/units.h"
#include "base/io/url.h"
#include "read/formats/weight_sets.h"

namespace weigh {
namespace {

// Neither Markdown nor HTML sees anything in it.
std::string as_text(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text))
    safe += std::ispunct(static_cast<unsigned char>(letter)) != 0 && !contains("-.,/", {&letter, 1})
                ? fmt::format("&#{};", int{letter})
                : std::string(1, letter);
  return safe;
}

// Indented, so that nothing in it can end the block.
std::string code_block(const std::vector<std::string>& lines) {
  std::string block;
  for (const std::string& line : lines) block += "    " + printable(line) + "\n";
  return block;
}

// The lightest that passes eval's thresholds, or else the most faithful.
const CardRow& suggested_row(const std::vector<CardRow>& rows) {
  return *std::ranges::min_element(rows, {}, [](const CardRow& row) {
    const Candidate& candidate = *row.measured;
    return std::pair(!candidate.passes(), candidate.passes()
                                              ? static_cast<double>(candidate.bytes.value_or(0))
                                              : loss_of(candidate).mean);
  });
}

std::string table_of(const std::vector<CardRow>& rows) {
  const std::optional<Likeness>& likeness = rows.front().measured->assessment.likeness;
  std::string table =
      fmt::format("| File | Size | Bits | {} | Smallest card |\n|---|---:|---:|---|---:|---|\n",
                  likeness ? fmt::format("Mean cosine | Same {}", agreement_name(likeness->use))
                           : "KL divergence (95% interval) | Top-1 agreement");
  for (const CardRow& row : rows) {
    const Candidate& candidate = *row.measured;
    const Assessment& found = candidate.assessment;
    const Estimate loss = loss_of(candidate);
    const std::string figures = found.quality
                                    ? fmt::format("{:.4f} ({:.4f} to {:.4f}) | {:.1f}%", loss.mean, loss.low,
                                                  loss.high, 100 * found.quality->agreement.mean)
                                    : fmt::format("{} | {:.1f}%",
                                                  found.likeness && found.likeness->cosine
                                                      ? fmt::format("{:.5f}", found.likeness->cosine->mean)
                                                      : "",
                                                  100 * (1 - loss.mean));
    table += fmt::format("| [{}]({}){} | {} | {:.2f} | {} | {} |\n", row.tag, row.file,
                         row.parts > 1 ? fmt::format(", in {} parts", row.parts) : "",
                         format_bytes(candidate.bytes.value_or(0)), candidate.bits_per_weight.value_or(0),
                         figures, row.fits);
  }
  return table;
}

std::vector<std::string> commands_of(const CardContents& card, const CardRow& row) {
  if (card.repository.empty())
    return {fmt::format("llama-server -m {}{}{}{}", row.file,
                        card.projector.empty() ? "" : " --mmproj " + shell_quote(card.projector),
                        card.server_flag, card.run_flags)};
  std::vector<std::string> commands = {
      fmt::format("llama-server -hf {}:{}{}{}", card.repository, row.tag, card.server_flag, card.run_flags)};
  if (row.parts == 1 && card.server_flag.empty() && card.suits_ollama)
    commands.push_back(
        fmt::format("ollama run hf.co/{}:{}", card.repository, hub_tag(row.file, /*is_for_ollama=*/true)));
  commands.push_back(fmt::format("weigh fit {}", card.repository));
  return commands;
}

}  // namespace

Estimate loss_of(const Candidate& candidate) {
  const Assessment& found = candidate.assessment;
  if (found.quality) return found.quality->divergence;
  const Estimate same = found.likeness ? found.likeness->agreement : Estimate();
  return {1 - same.mean, 1 - same.high, 1 - same.low};
}

std::string card_text(const CardContents& card) {
  const ModelCard& front = card.front;
  const CardRow& suggested = suggested_row(card.rows);
  const std::string base =
      front.base_models.empty()
          ? as_text(card.name)
          : fmt::format("[{}](https://huggingface.co/{})", as_text(front.base_models.front()),
                        percent_encode_path(front.base_models.front()));
  std::string text = quant_front_matter(front);
  text += fmt::format("\n# {} in GGUF\n\nThese are quants of {}. Each was measured against it.",
                      as_text(card.name), base);
  if (!front.license.empty())
    text += fmt::format(" The original's licence applies: {}.",
                        as_text(front.license_name.empty() ? front.license : front.license_name));
  text += fmt::format("\n\n{}\n![Loss against file size]({})\n\n{}\n\n## Running\n\n", table_of(card.rows),
                      kPlotFile, card.method);
  text +=
      fmt::format("{} is the {}.\n\n{}", suggested.tag,
                  suggested.measured->passes() ? "lightest file that passes weigh's thresholds"
                                               : "most faithful file, though none passes weigh's thresholds",
                  code_block(commands_of(card, suggested)));
  for (const std::string& note : card.notes) text += fmt::format("\n{}\n", as_text(note));
  if (!card.projector.empty())
    text += fmt::format("\nEvery file takes pictures or sound through {}.\n", as_text(card.projector));
  if (std::ranges::any_of(card.rows, [](const CardRow& row) { return row.parts > 1; }))
    text += "\nOllama cannot pull a file that comes in parts.\n";
  if (card.needs_newer_ollama && card.suits_ollama) text += "\nOllama must be of version 0.30 or later.\n";
  text += fmt::format("\n## Reproducing\n\n{}", code_block({card.command}));
  if (!card.imatrix.empty()) text += fmt::format("\nThe importance matrix is {}.\n", as_text(card.imatrix));
  return text;
}

}  // namespace weigh
