#include "base/io/overlay.h"

#include <algorithm>
#include <utility>

namespace weigh {
namespace {

class Overlay final : public FileSet {
 public:
  Overlay(std::shared_ptr<FileSet> files, std::map<std::string, SourcePtr> changes)
      : files_(std::move(files)), changes_(std::move(changes)) {}

  const std::string& name() const override { return files_->name(); }
  std::vector<std::string> damage() const override { return files_->damage(); }
  void keep(const std::string& path, const OnBytes& on_bytes) override { files_->keep(path, on_bytes); }
  Transfer transfer() const override { return files_->transfer(); }

  const std::optional<std::vector<FileEntry>>& list() override {
    if (listing_ || !files_->list()) return listing_;
    listing_ = files_->list();
    std::erase_if(*listing_, [&](const FileEntry& file) { return changes_.contains(file.path); });
    for (const auto& [path, source] : changes_) {
      if (source) listing_->push_back({path, source->size()});
    }
    std::ranges::sort(*listing_, {}, &FileEntry::path);
    return listing_;
  }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<FileRequest> unchanged(requests.begin(), requests.end());
    std::erase_if(unchanged, [&](const FileRequest& request) { return changes_.contains(request.path); });
    const std::vector<SourcePtr> opened = files_->open(unchanged);
    auto next = opened.begin();
    std::vector<SourcePtr> sources;
    sources.reserve(requests.size());
    for (const FileRequest& request : requests)
      sources.push_back(changes_.contains(request.path) ? changes_.at(request.path) : *next++);
    return sources;
  }

 private:
  std::shared_ptr<FileSet> files_;
  std::map<std::string, SourcePtr> changes_;
  std::optional<std::vector<FileEntry>> listing_;
};

}  // namespace

std::shared_ptr<FileSet> overlay(std::shared_ptr<FileSet> files, std::map<std::string, SourcePtr> changes) {
  return std::make_shared<Overlay>(std::move(files), std::move(changes));
}

}  // namespace weigh
