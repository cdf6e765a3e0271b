#include "base/io/file_set.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {

void require_inside(const FileSet& files, std::string_view path) {
  const std::vector<std::string_view> steps = split(path, '/');
  const bool climbs = std::ranges::find(steps, "..") != steps.end();
  if (!steps.front().empty() && !climbs && path.find('\0') == std::string_view::npos) return;
  fail("{} names the file '{}', which is outside the model's folder. Get the model from a source you trust.",
       files.name(), printable(path));
}

void FileSet::refuse_damage() const {
  if (const std::vector<std::string> found = damage(); !found.empty()) fail("{}", found.front());
}

}  // namespace weigh
