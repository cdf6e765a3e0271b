#include "read/hub/ollama.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/io/checked_file.h"
#include "base/io/local_file.h"
#include "base/io/local_folder.h"
#include "base/io/remote_file.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxManifestBytes = 32 * kMiB;

std::string hash_of(const JsonNode& blob) {
  std::string hash = replace_all(blob["digest"].text(), "sha256:", "");
  if (hash.size() != 64 || hash.find_first_not_of("0123456789abcdef") != std::string::npos)
    fail("{} is not a SHA-256 digest. Pull the model again.", blob["digest"].where());
  return hash;
}

class OllamaModel final : public FileSet {
 public:
  using OpenBlob = std::function<SourcePtr(const FileEntry&, const FileRequest&)>;

  OllamaModel(std::string name, const JsonNode& manifest, OpenBlob open_blob,
              std::shared_ptr<HttpClient> client = nullptr)
      : name_(std::move(name)), open_blob_(std::move(open_blob)), client_(std::move(client)) {
    for (const JsonNode& layer : manifest["layers"].items()) add_layer(layer);
    if (std::ranges::count(*listing_, "model.gguf", &FileEntry::path) == 0)
      fail("{} has no GGUF in Ollama. Name the model's folder or its Hub repository.", name_);
    std::ranges::sort(*listing_, {}, &FileEntry::path);
  }

  const std::string& name() const override { return name_; }
  const std::optional<std::vector<FileEntry>>& list() override { return listing_; }
  Transfer transfer() const override { return client_ ? client_->transfer() : Transfer(); }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<SourcePtr> sources;
    for (const FileRequest& request : requests) {
      const auto entry = std::ranges::find(*listing_, request.path, &FileEntry::path);
      sources.push_back(entry == listing_->end() ? nullptr : open_blob_(*entry, request));
    }
    return sources;
  }

 private:
  void add_layer(const JsonNode& layer) {
    static const std::map<std::string, std::string> file_of_type = {
        {"application/vnd.ollama.image.model", "model.gguf"},
        {"application/vnd.ollama.image.projector", "mmproj.gguf"},
        {"application/vnd.ollama.image.adapter", "parts/adapter.gguf"},
        {"application/vnd.ollama.image.draft", "parts/draft.gguf"}};
    const auto file = file_of_type.find(layer["mediaType"].text());
    if (file == file_of_type.end() || std::ranges::count(*listing_, file->second, &FileEntry::path) > 0)
      return;
    listing_->push_back({file->second, layer["size"].count(), hash_of(layer)});
  }

  std::string name_;
  OpenBlob open_blob_;
  std::shared_ptr<HttpClient> client_;
  std::optional<std::vector<FileEntry>> listing_{std::in_place};
};

std::string manifest_path(std::string_view name, std::string_view usual_host) {
  const std::size_t colon = name.find(':', name.rfind('/') + 1);
  const std::string_view model = name.substr(0, colon);
  const auto slashes = std::ranges::count(model, '/');
  return fmt::format("{}{}{}/{}", slashes < 2 ? usual_host : "", slashes < 1 ? "library/" : "", model,
                     colon == std::string_view::npos ? "latest" : name.substr(colon + 1));
}

JsonNode read_manifest(const std::string& path) {
  const SourcePtr file = open_local_file(path);
  if (!file || file->size() > kMaxManifestBytes) fail("{} is not a manifest. Pull the model again.", path);
  std::string text(file->size(), '\0');
  file->read(0, std::as_writable_bytes(std::span(text)));
  return JsonNode::parse(text, path);
}

// A list has a manifest for each of Ollama's runners, and only those that were pulled are in the store.
JsonNode manifest_with_gguf(const std::string& store, const JsonNode& manifest) {
  for (const JsonNode& entry : manifest["manifests"].items()) {
    const std::string path = store + "/blobs/sha256-" + hash_of(entry);
    if (entry["runner"].text_or("") != "mlx" && open_local_file(path)) return read_manifest(path);
  }
  return manifest;
}

Location in_store(const std::string& label, const std::string& store, const JsonNode& manifest) {
  const auto open_blob = [label = label, store = store](const FileEntry& entry,
                                                        const FileRequest& /*request*/) {
    const std::string path = store + "/blobs/sha256-" + entry.sha256;
    SourcePtr blob = open_local_file(path);
    if (!blob || blob->size() != entry.size)
      fail("{} is missing or incomplete. Run `ollama pull {}`.", path, shell_quote(label));
    return blob;
  };
  return {.files = std::make_shared<OllamaModel>(label, manifest, open_blob),
          .label = contains(label, "/") ? "ollama:" + label : label,
          .ollama_name = label};
}

JsonNode fetch_manifest(HttpClient& client, const std::string& label, const std::string& url) {
  const Downloaded answer = fetch(client, label, url,
                                  {.traffic = Traffic::kMetadata,
                                   .range = {0, kMaxManifestBytes},
                                   .whole_file = true,
                                   .may_retry = false});
  if (!answer.ok)
    fail(
        "'{}' is no file, and is not in Ollama's store ({}) or its registry ({}). Check the name and `ollama "
        "list`.",
        label, join(ollama_folders(), " or "), describe_failure(answer.reply));
  return JsonNode::parse(answer.bytes, "the manifest of " + label);
}

Location in_registry(std::string_view name, const NetworkHooks& hooks) {
  const std::string label = printable(name);
  const std::string path = manifest_path(name, "ollama.com/");
  const std::vector<std::string_view> parts = split(path, '/');
  const bool is_usual = parts[0] == "ollama.com" || parts[0] == "registry.ollama.ai";
  const std::optional<Url> host =
      is_usual ? ollama_registry() : parse_url(fmt::format("https://{}", parts[0]));
  if (!host || parts.size() != 4 ||
      std::ranges::any_of(parts, [](std::string_view part) { return part.empty() || part.starts_with('.'); }))
    fail("'{}' is not the name of a model in Ollama. Write it like qwen3:8b.", label);
  const std::string root =
      fmt::format("{}/v2/{}/{}/", host->origin, percent_encode(parts[1]), percent_encode(parts[2]));
  const auto server =
      std::make_shared<const Server>(Server{std::make_shared<HttpClient>(anonymous_settings(hooks)),
                                            [](const std::string&, const HttpReply&) { return false; },
                                            [](const HttpReply& reply) { return describe_failure(reply); }});
  JsonNode manifest = fetch_manifest(*server->client, label, root + "manifests/" + percent_encode(parts[3]));
  for (const JsonNode& entry : manifest["manifests"].items()) {
    if (entry["runner"].text_or("") == "mlx") continue;
    manifest = fetch_manifest(*server->client, label, root + "manifests/sha256:" + hash_of(entry));
    break;
  }
  const auto open_blob = [server, root = root](const FileEntry& entry,
                                               const FileRequest& request) -> SourcePtr {
    const std::string url = root + "blobs/sha256:" + entry.sha256;
    const RemoteRequest remote{request, {.name = url, .url = url, .may_change = false}, entry.size};
    return std::make_shared<CheckedFile>(open_remote_files(server, {&remote, 1}).front(),
                                         CheckedFile::Origin{[hash = entry.sha256] { return hash; }, [] {}});
  };
  return {.files = std::make_shared<OllamaModel>(label, manifest, open_blob, server->client),
          .label = contains(label, ":") && !contains(label, "/") ? label : "ollama:" + label,
          .ollama_name = label};
}

}  // namespace

std::optional<Location> find_ollama_model(std::string_view name) {
  // A model that was created again has its newer manifest only in the first of these.
  constexpr auto kLayouts = std::to_array<std::pair<const char*, std::string_view>>(
      {{"/manifests-v2/", "ollama.com/"}, {"/manifests/", "registry.ollama.ai/"}});
  for (const std::string& store : ollama_folders()) {
    for (const auto& [manifests_folder, usual_host] : kLayouts) {
      const std::string folder = store + manifests_folder;
      if (::access(folder.c_str(), R_OK | X_OK) != 0) continue;
      std::string wanted = to_lower(manifest_path(name, usual_host));
      for (const auto& [other_folder, host] : kLayouts) {
        if (wanted.starts_with(host)) wanted.replace(0, host.size(), usual_host);
      }
      const std::shared_ptr<FileSet> manifests = local_folder(folder);
      for (const FileEntry& manifest : *manifests->list()) {
        if (to_lower(manifest.path) != wanted) continue;
        return in_store(printable(name), store,
                        manifest_with_gguf(store, read_manifest(folder + manifest.path)));
      }
    }
  }
  return std::nullopt;
}

Location require_ollama_model(std::string_view name, const NetworkHooks& hooks) {
  if (std::optional<Location> location = find_ollama_model(name)) return *std::move(location);
  if (const std::string offline = offline_switch(); !offline.empty())
    fail("'{}' is no file and is not in Ollama's store, and {} is set. Check `ollama list`, or unset it.",
         printable(name), offline);
  return in_registry(name, hooks);
}

}  // namespace weigh
