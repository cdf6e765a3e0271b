#include "app/pick/workshop.h"

#include <fmt/format.h>

#include <utility>

#include "base/io/output_file.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

}  // namespace

Workshop::Workshop(const fs::path& parent, const std::string& name) {
  if (!parent.empty()) make_folder(parent);
  for (int number = 1; !lock_; ++number) {
    const std::string own =
        fmt::format("{}{}.weigh-pick", name, number == 1 ? "" : fmt::format("-{}", number));
    path_ = parent / own;
    if (std::optional<FileLock> lock = FileLock::take(parent / ("." + own + ".lock")))
      lock_.emplace(*std::move(lock));
  }
}

Workshop::~Workshop() {
  std::error_code not_empty;
  fs::remove(path_, not_empty);
}

void Workshop::clear() const {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace weigh
