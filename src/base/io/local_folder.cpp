#include "base/io/local_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/core/error.h"
#include "base/io/local_file.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Sorted, so that the limits cut a listing at the same place on every file system.
std::vector<std::string> visible_names(const fs::path& folder, std::error_code& error) {
  std::vector<std::string> names;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    std::string name = at->path().filename().string();
    if (!name.starts_with('.')) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<FileEntry> list_tree(const fs::path& root) {
  std::vector<FileEntry> files;
  std::set<fs::path> visited;
  std::deque<std::string> prefixes = {""};
  for (std::size_t seen = 0; !prefixes.empty() && seen < kMaxFolderEntries; prefixes.pop_front()) {
    const std::string prefix = prefixes.front();
    std::error_code error;
    if (!visited.insert(fs::canonical(root / prefix, error)).second) continue;  // a link leads back here
    const std::vector<std::string> names = visible_names(root / prefix, error);
    if (error && prefix.empty()) {
      fail("cannot list {}: {}. Check the folder's permissions.", root.string(), error.message());
    }
    seen += names.size();
    for (const std::string& name : names) {
      // A dangling link is listed as an empty file, so that opening it says what is wrong.
      struct stat status{};
      const bool found = ::stat((root / prefix / name).c_str(), &status) == 0;
      if (!found || !S_ISDIR(status.st_mode)) {
        files.push_back({prefix + name, found ? static_cast<std::uint64_t>(status.st_size) : 0});
      } else if (std::ranges::count(prefix, '/') < kMaxFolderDepth) {
        prefixes.push_back(prefix + name + '/');
      }
    }
  }
  std::ranges::sort(files, {}, &FileEntry::path);
  return files;
}

class LocalFolder final : public FileSet {
 public:
  explicit LocalFolder(const fs::path& folder)
      : folder_(folder), name_(folder.empty() ? "." : folder.string()) {}

  const std::string& name() const override { return name_; }
  Transfer transfer() const override { return {}; }

  const std::optional<std::vector<FileEntry>>& list() override {
    if (!listing_) listing_ = list_tree(name_);
    return listing_;
  }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<SourcePtr> sources;
    sources.reserve(requests.size());
    for (const FileRequest& request : requests) {
      require_inside(*this, request.path);
      sources.push_back(open_local_file(folder_ / request.path));
    }
    return sources;
  }

 private:
  fs::path folder_;
  std::string name_;
  std::optional<std::vector<FileEntry>> listing_;
};

}  // namespace

std::shared_ptr<FileSet> local_folder(const fs::path& folder) {
  return std::make_shared<LocalFolder>(folder);
}

}  // namespace weigh
