// One fuzzer input as a folder: the first file's bytes, then for each other "\n@@@@NAME\n" and its bytes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/file_set.h"
#include "base/io/memory_source.h"

namespace weigh {

class MemoryFolder : public FileSet {
 public:
  MemoryFolder(std::string name, std::string_view input) {
    constexpr std::string_view kMark = "\n@@@@";
    for (std::size_t end = 0; end != std::string_view::npos;) {
      end = input.find(kMark);
      put(name, std::string(input.substr(0, end)));
      input.remove_prefix(end == std::string_view::npos ? input.size() : end + kMark.size());
      name = input.substr(0, input.find('\n'));
      input.remove_prefix(std::min(name.size() + 1, input.size()));
    }
  }

  void put(const std::string& name, std::string bytes) {
    files_[name] = memory_source(name, std::move(bytes));
  }
  SourcePtr find(const std::string& name) const { return files_.contains(name) ? files_.at(name) : nullptr; }

  const std::string& name() const override { return name_; }
  Transfer transfer() const override { return {}; }

  const std::optional<std::vector<FileEntry>>& list() override {
    if (listing_) return listing_;
    listing_.emplace();
    for (const auto& [name, file] : files_) listing_->push_back({name, file->size()});
    return listing_;
  }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<SourcePtr> sources;
    for (const FileRequest& request : requests) {
      require_inside(*this, request.path);
      sources.push_back(find(request.path));
    }
    return sources;
  }

 private:
  std::string name_ = "folder";
  std::map<std::string, SourcePtr> files_;
  std::optional<std::vector<FileEntry>> listing_;
};

}  // namespace weigh
