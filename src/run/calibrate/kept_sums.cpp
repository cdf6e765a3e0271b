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
  std::uint64_t squares;
  std::uint64_t counts;
  std::uint64_t has_factor;
};

}  // namespace

void write_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
                const std::map<std::string, InputSums>& sums) {
  EntryWriter file(path);
  file.append(engine::bytes_of(std::uint64_t{sums.size()}));
  for (const auto& [weight, own] : sums) {
    file.append(engine::bytes_of(Record{weight.size(), own.squares.size(), own.counts.size(),
                                        is_present(factor_path(factors, weight)) ? 1U : 0U}));
    file.append(weight);
    file.append(engine::bytes_of_all(std::span(own.squares)));
    file.append(engine::bytes_of_all(std::span(own.counts)));
  }
  file.commit();
}

bool read_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
               std::map<std::string, InputSums>& sums) try {
  EntryReader file(path);
  std::uint64_t weights = 0;
  file.read(std::span(&weights, 1));
  for (Record record{}; weights > 0; --weights) {
    file.read(std::span(&record, 1));
    if (std::max({record.name_bytes, record.squares, record.counts}) > std::filesystem::file_size(path))
      return false;
    std::string weight(record.name_bytes, '\0');
    file.read(std::span(weight));
    InputSums& own = sums[weight] = {std::vector<float>(record.squares), std::vector<float>(record.counts)};
    file.read(std::span(own.squares));
    file.read(std::span(own.counts));
    if (record.has_factor != 0 && !is_present(factor_path(factors, weight))) return false;
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace weigh
