#include "hub/repository.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "hub/hub_api.h"

namespace weigh {
namespace {

class Repository final : public FileSet {
 public:
  // `folder` is empty, or ends in '/'.
  Repository(HubApi hub, Resolution resolution, std::string folder)
      : hub_(std::move(hub)),
        pinned_(!resolution.commit.empty()),
        revision_(pinned_ ? resolution.commit : hub_.address.revision),
        folder_(std::move(folder)),
        name_(hub_.address.repo + '/' + printable(folder_)) {
    name_.pop_back();
    if (resolution.listing) keep_listing(std::move(resolution.listing));
  }

  const std::string& name() const override { return name_; }
  Transfer transfer() const override { return hub_.server->client->transfer(); }

  const Listing& list() override {
    if (!listed_) keep_listing(list_repository(hub_, revision_));
    return listing_;
  }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<RemoteRequest> remote;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      require_inside(*this, requests[i].path);
      const std::string path = std::filesystem::path(requests[i].path).lexically_normal().string();
      const std::optional<std::uint64_t> size = listed_size(path);
      if (listing_ && !size) continue;
      remote.push_back(
          {requests[i],
           {name_ + '/' + printable(path), file_url(hub_, revision_, folder_ + path), signing_, !pinned_},
           size});
      places.push_back(i);
    }
    std::vector<SourcePtr> opened = open_remote_files(hub_.server, remote);
    std::vector<SourcePtr> sources(requests.size());
    for (std::size_t i = 0; i < places.size(); ++i) sources[places[i]] = std::move(opened[i]);
    return sources;
  }

 private:
  void keep_listing(Listing listing) {
    listed_ = true;
    listing_ = std::move(listing);
    if (!listing_) return;
    std::erase_if(*listing_, [&](const FileEntry& file) { return !file.path.starts_with(folder_); });
    for (FileEntry& file : *listing_) file.path.erase(0, folder_.size());
    std::ranges::sort(*listing_, {}, &FileEntry::path);
  }

  std::optional<std::uint64_t> listed_size(const std::string& path) const {
    if (!listing_) return std::nullopt;
    const auto found = std::ranges::lower_bound(*listing_, path, {}, &FileEntry::path);
    return found != listing_->end() && found->path == path ? std::optional(found->size) : std::nullopt;
  }

  HubApi hub_;
  bool pinned_;
  std::string revision_;
  std::string folder_;
  std::string name_;
  std::shared_ptr<Signing> signing_ = std::make_shared<Signing>(Signing::kUnknown);
  bool listed_ = false;
  Listing listing_;
};

}  // namespace

Location locate_on_hub(const HubAddress& address, const Url& endpoint, const NetworkHooks& hooks) {
  const std::string& path = address.path;
  Location location{.label = path.empty() ? address.repo : address.repo + '/' + printable(path),
                    .quant = address.quant};
  if (contains('/' + path + '/', "/../"))
    fail("{} leaves the repository. Write the path without '..'.", location.label);

  HubApi hub = connect_to_hub(address, endpoint, hooks);
  Resolution resolution = resolve_revision(hub);
  location.revision = resolution.commit;
  if (resolution.commit.empty()) {
    location.warnings.push_back(
        fmt::format("{} does not say which commit '{}' is. Pass a commit to --revision to be sure that all "
                    "files belong together.",
                    endpoint.origin, printable(hub.address.revision)));
  }
  std::string folder = path.empty() ? "" : path + '/';
  if (resolution.path_is_file) {
    location.file = split(path, '/').back();
    folder = path.substr(0, path.size() - location.file.size());
  }
  location.files = std::make_shared<Repository>(std::move(hub), std::move(resolution), std::move(folder));
  if (!path.empty() && location.file.empty() && location.files->list() && location.files->list()->empty()) {
    fail("{} has no file or folder '{}'. Check its name and the revision.", address.repo, printable(path));
  }
  return location;
}

}  // namespace weigh
