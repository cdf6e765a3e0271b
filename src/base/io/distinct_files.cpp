#include "base/io/distinct_files.h"

#include "base/core/error.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// With a slash at its end. The name of a pipe leads nowhere, and stays as it is.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path found = fs::weakly_canonical(fs::absolute(path, error), error);
  return (error ? path : found) / "";
}

}  // namespace

fs::path place_of(const fs::path& path) {
  return resolved(path.has_parent_path() ? path.parent_path() : ".") / path.filename();
}

bool is_same_place(const fs::path& a, const fs::path& b) {
  if (a.empty() || b.empty()) return false;
  // A file system may ignore the case of letters. Hard links are names of their own.
  std::error_code absent;
  return resolved(a) == resolved(b) || (fs::equivalent(a, b, absent) && fs::hard_link_count(a, absent) == 1);
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  if (path.empty() || folder.empty()) return false;
  const std::string start = resolved(folder);
  return resolved(path).string().starts_with(start) || place_of(path).string().starts_with(start);
}

void require_two_places(const fs::path& a, const fs::path& b) {
  if (is_same_place(a, b))
    fail_usage("{} is named for two files, and one would replace the other. Choose another name.",
               a.string());
}

void require_no_input(const fs::path& output, std::span<const std::string> inputs) {
  std::error_code absent;
  if (!fs::exists(output, absent)) return;
  const fs::path ending = output.extension();
  const bool may_be_read =
      !fs::is_directory(output, absent) && ending != ".gguf" && ending != ".Modelfile" && ending != ".html";
  for (const std::string& input : inputs) {
    const std::string path = fs::exists(input, absent) ? input : input.substr(input.find('=') + 1);
    if (is_same_place(output, path) || (may_be_read && lies_in(output, path)))
      fail_usage("{} is read by this command, and an output would replace it. Choose another name.",
                 output.string());
  }
}

}  // namespace weigh
