#include "app/pick/workshop.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/io/distinct_files.h"
#include "base/io/output_file.h"
#include "write/convert/output_folder.h"
#include "write/convert/own_files.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

bool is_candidate(const fs::path& path) {
  return path.extension() == kPartialEnding || is_gguf_of_weigh(path) || is_written_by_weigh(path);
}

bool is_free_to_use(const fs::path& folder, std::span<const std::string> inputs) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(folder, ignored);
  return !fs::exists(status) ||
         (fs::is_directory(status) &&
          std::all_of(fs::directory_iterator(folder), fs::directory_iterator(), is_candidate) &&
          std::ranges::none_of(inputs, [&](const std::string& input) { return lies_in(input, folder); }));
}

}  // namespace

Workshop::Workshop(const fs::path& parent, const std::string& name, std::span<const std::string> inputs) {
  if (!parent.empty()) make_folder(parent);
  for (int number = 1; !lock_; ++number) {
    const std::string own =
        fmt::format("{}{}.weigh-pick", name, number == 1 ? "" : fmt::format("-{}", number));
    path_ = parent / own;
    std::optional<FileLock> lock = FileLock::take(parent / ("." + own + ".lock"));
    if (lock && is_free_to_use(path_, inputs)) lock_.emplace(*std::move(lock));
  }
}

Workshop::~Workshop() {
  std::error_code not_empty;
  fs::remove(path_, not_empty);
}

void Workshop::clear() const {
  std::error_code ignored;
  for (const fs::path& path :
       std::vector<fs::path>(fs::directory_iterator(path_, ignored), fs::directory_iterator())) {
    if (is_candidate(path)) fs::remove_all(path, ignored);
  }
  fs::remove(path_, ignored);
}

}  // namespace weigh
