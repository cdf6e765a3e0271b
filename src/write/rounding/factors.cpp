#include "write/rounding/factors.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/io/byte_source.h"
#include "base/io/local_file.h"
#include "base/io/url.h"
#include "write/rounding/covariance.h"

namespace weigh {
namespace {

[[noreturn]] void reject(const ByteSource& file) {
  fail("{} is damaged. Run `weigh cache --clear calibration`.", file.name());
}

}  // namespace

std::filesystem::path factor_path(const std::filesystem::path& folder, std::string_view weight) {
  return folder / (percent_encode(weight) + ".factor");
}

Factors::Factors(std::filesystem::path folder)
    : folder_(std::move(folder)), threads_(tbb::this_task_arena::max_concurrency()) {}

std::pair<SourcePtr, std::uint64_t> Factors::find(std::string_view weight, std::size_t width,
                                                  std::uint64_t matrix) const {
  const SourcePtr file = is_empty() ? nullptr : open_local_file(factor_path(folder_, weight));
  if (!file) return {};
  const std::uint64_t size = Factor::stored_size(width);
  if (file->size() == 0 || file->size() % size != 0) reject(*file);
  return {file, file->size() == size ? 0 : matrix * size};
}

std::vector<float> Factors::by_column(ColumnList list, std::string_view weight, std::size_t width,
                                      std::uint64_t matrix) const {
  const auto [file, offset] = find(weight, width, matrix);
  std::vector<float> costs(file ? width : 0);
  if (file)
    file->read(offset + 4 * width * static_cast<std::size_t>(list), std::as_writable_bytes(std::span(costs)));
  if (!std::ranges::all_of(costs, [](float cost) { return cost >= 0 && std::isfinite(cost); })) reject(*file);
  return costs;
}

std::shared_ptr<const Factor> Factors::factor(std::string_view weight, std::size_t width,
                                              std::uint64_t matrix) const {
  const auto [file, offset] = find(weight, width, matrix);
  if (!file) return nullptr;
  const std::scoped_lock lock(mutex_);
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Factor>& slot = in_use_[{file->name(), offset}];
  if (std::shared_ptr<const Factor> shared = slot.lock()) return shared;
  latest_.reset();
  const auto factor = std::make_shared<Factor>(width, threads_);
  file->read(offset, std::as_writable_bytes(std::span(factor->costs)));
  file->read(offset + 4 * width, std::as_writable_bytes(std::span(factor->energies)));
  file->read(offset + 8 * width, std::as_writable_bytes(std::span(factor->order)));
  file->read(offset + 12 * width, std::as_writable_bytes(std::span(factor->panels)));
  std::vector<std::uint32_t> columns = factor->order;
  std::ranges::sort(columns);
  if (columns.back() >= width || std::ranges::adjacent_find(columns) != columns.end()) reject(*file);
  slot = latest_ = factor;
  return factor;
}

}  // namespace weigh
