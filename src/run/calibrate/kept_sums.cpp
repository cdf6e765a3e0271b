#include "run/calibrate/kept_sums.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "run/engine/protocol.h"
#include "write/rounding/factors.h"

namespace weigh {
namespace {

struct Record {
  std::uint64_t name_bytes;
  std::uint64_t owner_bytes;
  std::uint64_t squares;
  std::uint64_t counts;
  double peak;
};

}  // namespace

void write_sums(const std::filesystem::path& path, const InputStatistics& statistics) {
  EntryWriter file(path);
  for (const auto& [weight, own] : statistics.sums) {
    const auto found = statistics.owners.find(weight);
    const std::string owner = found == statistics.owners.end() ? "" : found->second;
    file.append(engine::bytes_of(Record{weight.size(), owner.size(), own.squares.size(), own.counts.size(),
                                        statistics.peaks.at(weight)}));
    file.append(weight + owner);
    file.append(engine::bytes_of_all(std::span(own.squares)));
    file.append(engine::bytes_of_all(std::span(own.counts)));
  }
  file.commit();
}

bool read_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
               InputStatistics& statistics) {
  if (!open_entry(path)) return false;
  for (EntryReader file(path); !file.is_at_end();) {
    Record record{};
    file.read(std::span(&record, 1));
    std::string weight(record.name_bytes, '\0');
    std::string owner(record.owner_bytes, '\0');
    InputSums sums{std::vector<float>(record.squares), std::vector<float>(record.counts)};
    file.read(std::span(weight));
    file.read(std::span(owner));
    file.read(std::span(sums.squares));
    file.read(std::span(sums.counts));
    statistics.sums[weight] = std::move(sums);
    statistics.peaks[weight] = static_cast<float>(record.peak);
    if (owner.empty()) continue;
    if (!open_entry(factor_path(factors, owner))) return false;
    statistics.owners[weight] = owner;
  }
  return true;
}

}  // namespace weigh
