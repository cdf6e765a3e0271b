#include "hub/ollama.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/error.h"
#include "core/json_node.h"
#include "core/sizes.h"
#include "core/text.h"
#include "hub/settings.h"
#include "io/local_file.h"
#include "io/local_folder.h"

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
  OllamaModel(std::string name, std::string store, const JsonNode& manifest)
      : name_(std::move(name)), store_(std::move(store)) {
    for (const JsonNode& layer : manifest["layers"].items()) add_layer(layer);
    if (std::ranges::count(*listing_, "model.gguf", &FileEntry::path) == 0)
      fail("{} has no GGUF in Ollama's store. Name the model's folder or its Hub repository.", name_);
    std::ranges::sort(*listing_, {}, &FileEntry::path);
  }

  const std::string& name() const override { return name_; }
  const std::optional<std::vector<FileEntry>>& list() override { return listing_; }
  Transfer transfer() const override { return {}; }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    std::vector<SourcePtr> sources;
    for (const FileRequest& request : requests) {
      const auto entry = std::ranges::find(*listing_, request.path, &FileEntry::path);
      sources.push_back(entry == listing_->end() ? nullptr : open_blob(*entry));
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

  SourcePtr open_blob(const FileEntry& entry) const {
    const std::string path = store_ + "/blobs/sha256-" + entry.sha256;
    SourcePtr blob = open_local_file(path);
    if (!blob || blob->size() != entry.size)
      fail("{} is missing or incomplete. Run `ollama pull {}`.", path, shell_quote(name_));
    return blob;
  }

  std::string name_;
  std::string store_;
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
        const std::string label = printable(name);
        return Location{.files = std::make_shared<OllamaModel>(
                            label, store, manifest_with_gguf(store, read_manifest(folder + manifest.path))),
                        .label = label};
      }
    }
  }
  return std::nullopt;
}

Location require_ollama_model(std::string_view name) {
  if (std::optional<Location> location = find_ollama_model(name)) return *std::move(location);
  fail("Ollama's store ({}) has no readable model '{}'. Check `ollama list`, or set OLLAMA_MODELS.",
       join(ollama_folders(), " or "), printable(name));
}

}  // namespace weigh
