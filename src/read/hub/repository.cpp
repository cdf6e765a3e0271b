#include "read/hub/repository.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "base/core/error.h"
#include "base/core/listed_hash.h"
#include "base/core/text.h"
#include "base/io/checked_file.h"
#include "base/io/local_file.h"
#include "base/io/local_folder.h"
#include "read/hub/cached_file.h"
#include "read/hub/download_cache.h"
#include "read/hub/hub_api.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// What this machine holds of one repository.
struct Caches {
  std::shared_ptr<const HeaderCache> headers;
  fs::path downloads;   // of the Hub's own client
  std::string offline;  // the variable that forbids requests, if one does

  fs::path snapshot(const std::string& commit) const { return downloads / "snapshots" / commit; }
};

bool has_hash(const ByteSource& file, const std::string& expected) {
  std::vector<std::byte> bytes(file.size());
  file.read_header(0, bytes);
  ListedHash hash(expected, bytes.size());
  hash.add(bytes);
  return hash.hex() == expected;
}

class Repository final : public FileSet {
 public:
  // `folder` is empty, or ends in '/'.
  Repository(HubApi hub, Caches caches, Resolution resolution, std::string folder)
      : hub_(std::move(hub)),
        caches_(std::move(caches)),
        commit_(resolution.commit),
        is_cut_off_(!resolution.outage.empty()),
        folder_(std::move(folder)),
        name_(hub_.address.repo + '/' + printable(folder_)) {
    name_.pop_back();
    if (!resolution.listing && !commit_.empty()) resolution.listing = caches_.headers->listing(commit_);
    if (resolution.listing) keep_listing(std::move(resolution.listing));
  }

  const std::string& name() const override { return name_; }
  Transfer transfer() const override { return hub_.server->client->transfer(); }

  const Listing& list() override {
    if (!listed_ && !is_cut_off_) keep_listing(list_repository(hub_, revision()));
    if (listed_) return listing_;
    // All that is known is what was downloaded.
    std::error_code error;
    const fs::path snapshot = caches_.snapshot(commit_) / folder_;
    if (!downloaded_ && fs::is_directory(snapshot, error)) downloaded_ = local_folder(snapshot)->list();
    return downloaded_;
  }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<SourcePtr> sources = open_unchecked(requests);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (!sources[i] || !sources[i]->is_remote()) continue;
      const bool is_small = requests[i].head_bytes == kWholeFile && sources[i]->size() <= kMaxKeptBytes;
      sources[i] = is_small ? checked_now(requests[i], sources[i])
                            : checked_as_read(normal(requests[i].path), sources[i]);
    }
    return sources;
  }

  std::vector<std::string> damage() const override {
    std::vector<std::string> sentences;
    for (const auto& [path, is_certain] : damaged_) {
      if (is_certain || *lists_git_ids_)
        sentences.push_back(describe_damage(route_to(path).name, listed(path)->hash()));
    }
    return sentences;
  }

  void keep(const std::string& path, const OnBytes& on_bytes) override {
    list();
    const FileRequest request{path};
    const SourcePtr source = open({&request, 1}).front();
    if (!source || !source->is_remote()) return;
    const DownloadCache cache{caches_.downloads, commit_};
    cache.keep(*source, folder_ + path, on_bytes);
    cache.name_commit(hub_.address.revision);
  }

 private:
  static std::string normal(const std::string& path) { return fs::path(path).lexically_normal().string(); }

  // A second try gets past a fault on the way, and past a wrong copy in the cache.
  SourcePtr checked_now(const FileRequest& request, SourcePtr file) {
    const std::string path = normal(request.path);
    const FileEntry* entry = listed(path);
    if (entry == nullptr || entry->hash().empty()) return file;
    for (int tries = 1; !has_hash(*file, entry->hash()); ++tries) {
      forget_cached_bytes(*file);
      if (tries == 2 || is_cut_off_) {
        damaged_[path] = !entry->sha256.empty() || tagged_as_listed_.contains(path);
        return file;
      }
      file = open_unchecked({&request, 1}).front();
      if (!file) return file;
    }
    *lists_git_ids_ = *lists_git_ids_ || entry->sha256.empty();
    return file;
  }

  SourcePtr checked_as_read(const std::string& path, const SourcePtr& file) const {
    const FileEntry* entry = listed(path);
    const bool is_heard = linked_etags_.contains(path);
    const auto find_hash = [hub = hub_, url = route_to(path).url,
                            entry = entry != nullptr ? std::optional(*entry) : std::nullopt,
                            lists_git_ids = lists_git_ids_, etag = is_heard ? linked_etags_.at(path) : "",
                            is_sha256_git = is_sha256(commit_),
                            may_ask = !is_heard && caches_.offline.empty()]() -> std::string {
      if (entry && !entry->sha256.empty()) return entry->sha256;
      if (entry && !entry->git_id.empty() && *lists_git_ids) return entry->git_id;
      // The tag of a file that git holds itself would look like the hash of its content.
      if (entry && is_sha256_git) return {};
      return sha256_in(may_ask ? ask_for_linked_etag(hub, url) : etag);
    };
    return std::make_shared<CheckedFile>(
        file, CheckedFile::Origin{find_hash, [file] { forget_cached_bytes(*file); }});
  }

  std::vector<SourcePtr> open_unchecked(std::span<const FileRequest> requests) {
    std::vector<SourcePtr> sources(requests.size());
    std::vector<RemoteRequest> remote;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      require_inside(*this, requests[i].path);
      FileRequest request = requests[i];
      request.path = normal(request.path);
      if (std::optional<SourcePtr> known = open_known(request.path)) {
        sources[i] = *std::move(known);
        continue;
      }
      remote.push_back(
          {request, route_to(request.path), listed_size(request.path), &linked_etags_[request.path]});
      places.push_back(i);
    }
    std::vector<SourcePtr> opened = open_remote_files(hub_.server, remote);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::string& path = remote[i].file.path;
      const FileEntry* entry = listed(path);
      if (opened[i] && entry != nullptr && contains(opened[i]->version(), entry->hash()))
        tagged_as_listed_.insert(path);
      sources[places[i]] = remember(path, std::move(opened[i]));
    }
    return sources;
  }

  const std::string& revision() const { return commit_.empty() ? hub_.address.revision : commit_; }
  CacheSlot slot_of(const std::string& path) const { return {caches_.headers, commit_, folder_ + path}; }

  Route route_to(const std::string& path) const {
    return {name_ + '/' + printable(path), file_url(hub_, revision(), folder_ + path), signing_,
            commit_.empty()};
  }

  // Empty if the Hub must be asked; null for a file that is known not to exist.
  std::optional<SourcePtr> open_known(const std::string& path) {
    if (listing_ && !listed_size(path)) return SourcePtr();
    if (commit_.empty()) return std::nullopt;
    if (SourcePtr downloaded = open_downloaded(path)) return downloaded;
    const bool offline = !caches_.offline.empty();
    std::optional<CachedHeader> header = caches_.headers->header(commit_, folder_ + path);
    if (!header || (listing_ && header->file_size != listed_size(path))) {
      if (offline && listing_) fail_offline(route_to(path).name, caches_.offline);
      return is_cut_off_ && !listing_ ? std::optional(SourcePtr()) : std::nullopt;
    }
    if (!header->file_size) return SourcePtr();
    SourcePtr remote = offline ? offline_file(route_to(path).name, *header->file_size, caches_.offline)
                               : remote_file(hub_.server, route_to(path), *header->file_size);
    return cached_file(std::move(remote), slot_of(path), *std::move(header));
  }

  // A download that was cut short is passed over.
  SourcePtr open_downloaded(const std::string& path) {
    const fs::path file = caches_.snapshot(commit_) / folder_ / path;
    std::error_code error;
    const std::uint64_t size = fs::file_size(file, error);
    if (error) return nullptr;
    list();
    return !listing_ || listed_size(path) == size ? open_local_file(file) : nullptr;
  }

  SourcePtr remember(const std::string& path, SourcePtr remote) const {
    if (commit_.empty()) return remote;
    if (remote) return cached_file(std::move(remote), slot_of(path), {});
    caches_.headers->keep_header(commit_, folder_ + path, {});
    return nullptr;
  }

  void keep_listing(Listing listing) {
    listed_ = true;
    listing_ = std::move(listing);
    if (!listing_) return;
    if (!commit_.empty()) caches_.headers->keep_listing(commit_, *listing_);
    std::erase_if(*listing_, [&](const FileEntry& file) { return !file.path.starts_with(folder_); });
    for (FileEntry& file : *listing_) file.path.erase(0, folder_.size());
    std::ranges::sort(*listing_, {}, &FileEntry::path);
  }

  const FileEntry* listed(const std::string& path) const {
    if (!listing_) return nullptr;
    const auto found = std::ranges::lower_bound(*listing_, path, {}, &FileEntry::path);
    return found != listing_->end() && found->path == path ? &*found : nullptr;
  }

  std::optional<std::uint64_t> listed_size(const std::string& path) const {
    const FileEntry* entry = listed(path);
    return entry != nullptr ? std::optional(entry->size) : std::nullopt;
  }

  HubApi hub_;
  Caches caches_;
  std::string commit_;  // empty when the server does not say; nothing is cached then
  bool is_cut_off_;     // offline, or the Hub did not answer
  std::string folder_;
  std::string name_;
  std::shared_ptr<Signing> signing_ = std::make_shared<Signing>(Signing::kUnknown);
  bool listed_ = false;
  Listing listing_;
  Listing downloaded_;
  // A mirror may list ids of its own. They count once one has matched its file, or for a file whose ETag is
  // its id.
  std::shared_ptr<bool> lists_git_ids_ = std::make_shared<bool>(false);
  std::set<std::string> tagged_as_listed_;
  std::map<std::string, std::string> linked_etags_;  // of the files that the server was asked for
  std::map<std::string, bool> damaged_;              // with whether its hash counts by itself
};

// The commit that `revision` last stood for, if either cache has anything of it.
std::string cached_commit(const Caches& caches, const std::string& revision) {
  std::string commit = caches.headers->commit_of(revision);
  if (!commit.empty()) return commit;
  commit = as_commit(revision);
  std::error_code error;
  if (commit.empty() && !contains(revision, "..") && !revision.starts_with('/') &&
      fs::is_regular_file(caches.downloads / "refs" / revision, error))
    std::ifstream(caches.downloads / "refs" / revision) >> commit;
  commit = as_commit(commit);
  const bool is_held = !commit.empty() &&
                       (fs::is_directory(caches.snapshot(commit), error) || caches.headers->listing(commit));
  return is_held ? commit : "";
}

bool is_cached_file(const Caches& caches, const std::string& commit, const std::string& path) {
  const Listing listing = caches.headers->listing(commit);
  std::error_code error;
  return listing ? std::ranges::count(*listing, path, &FileEntry::path) > 0
                 : fs::is_regular_file(caches.snapshot(commit) / path, error) ||
                       caches.headers->header(commit, path).value_or(CachedHeader()).file_size.has_value();
}

// Asks the Hub if it may and can, and otherwise the caches.
Resolution resolve(const HubApi& hub, const Caches& caches, Location& location) {
  const std::string& revision = hub.address.revision;
  const std::string cached = cached_commit(caches, revision);
  const bool offline = !caches.offline.empty();
  if (offline && cached.empty()) fail_offline(location.label, caches.offline);
  Resolution resolution = offline ? Resolution{.outage = caches.offline + " is set"}
                                  : resolve_revision(hub, /*has_fallback=*/!cached.empty());
  if (resolution.outage.empty()) {
    if (!resolution.commit.empty()) caches.headers->keep_commit(revision, resolution.commit);
    return resolution;
  }
  if (!offline) {
    location.warnings.push_back(
        fmt::format("{}, so the cached commit {:.8} is used. The repository may have changed since.",
                    resolution.outage, cached));
  }
  resolution.commit = cached;
  resolution.path_is_file = !hub.address.path.empty() && is_cached_file(caches, cached, hub.address.path);
  return resolution;
}

}  // namespace

Location locate_on_hub(const HubAddress& address, const Url& endpoint, const NetworkHooks& hooks) {
  const std::string& path = address.path;
  Location location{.label = path.empty() ? address.repo : address.repo + '/' + printable(path),
                    .quant = address.quant};
  if (contains('/' + path + '/', "/../") || path.starts_with('/'))
    fail("{} leaves the repository. Write the path without '..'.", location.label);

  HubApi hub = connect_to_hub(address, endpoint, hooks);
  Caches caches{std::make_shared<HeaderCache>(endpoint, address),
                fs::path(hub_cache_folder()) / cache_name(address), offline_switch()};
  Resolution resolution = resolve(hub, caches, location);
  location.revision = resolution.commit;
  location.is_revision_named = hub.address.revision != "main" && !resolution.commit.empty();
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
  const std::string outage = resolution.outage;
  location.files = std::make_shared<Repository>(std::move(hub), std::move(caches), std::move(resolution),
                                                std::move(folder));
  if (path.empty() || !location.file.empty()) return location;
  const Listing& listing = location.files->list();
  if (listing && listing->empty())
    fail("{} has no file or folder '{}'. Check its name and the revision.", address.repo, printable(path));
  if (!listing && !outage.empty())
    fail("{} is in no cache, and {}. Try again when the Hub can be asked.", location.label, outage);
  return location;
}

}  // namespace weigh
