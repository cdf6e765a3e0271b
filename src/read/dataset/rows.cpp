#include "read/dataset/rows.h"

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {
namespace {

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

std::uint64_t RawRow::bytes() const {
  std::uint64_t sum = text.size();
  for (const std::string& cell : cells) sum += cell.size();
  return sum;
}

void require_short_row(const std::string& name, std::uint64_t line, std::uint64_t bytes) {
  if (bytes > kMaxRowBytes)
    fail("{} has a row of over {} from line {}. Close its brackets and quotes, or save one row a line.", name,
         format_binary_bytes(kMaxRowBytes), line);
}

void fail_unclosed_row(const std::string& name, std::uint64_t line) {
  fail("{} ends before the row or list at line {} is closed. Mend it, or copy the file again.", name, line);
}

}  // namespace weigh
