#include "read/formats/read_checkpoint.h"

#include <algorithm>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/read_shards.h"
#include "read/formats/side_files.h"
#include "read/formats/weight_sets.h"

namespace weigh {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kDeclaredParameters = "total_parameters";

void add_fault(Checkpoint& checkpoint, const std::string& fault) {
  checkpoint.index_faults.push_back(fault);
  checkpoint.warnings.push_back(fault);
}

void declare_parameters(Checkpoint& checkpoint, std::optional<std::uint64_t> count) {
  if (!count) return;
  checkpoint.metadata.set(
      kDeclaredParameters,
      {ValueType::kU64, false, 1, {reinterpret_cast<const char*>(&*count), sizeof *count}});
}

std::vector<FileRequest> header_requests(const std::vector<std::string>& paths) {
  std::vector<FileRequest> requests;
  for (const std::string& path :
       paths.size() == 1 || paths[0].ends_with(".gguf") ? gguf_parts(paths[0]) : paths)
    requests.push_back(header_request(path));
  return requests;
}

// Only a warning: some releases have fewer shards than their names say.
void check_series(Checkpoint& checkpoint) {
  const WeightFile& first = checkpoint.files.front();
  const std::optional<PartName> part = parse_part_name(first.path);
  const std::uint64_t count = part ? parse_unsigned(part->count).value_or(0) : 0;
  if (count <= checkpoint.files.size()) return;
  checkpoint.warnings.push_back(
      fmt::format("{} is named as one of {} shards, and the count covers {}. For the whole model, name a "
                  "folder with all.",
                  first.source->name(), count, checkpoint.files.size()));
}

Checkpoint read_unindexed(FileSet& files, std::span<const FileRequest> requests,
                          std::span<const SourcePtr> sources) {
  Checkpoint checkpoint = read_shards(files, requests, sources);
  check_series(checkpoint);
  return checkpoint;
}

// The files to count when an index names none that exist: the next set of its format in its folder.
std::vector<std::string> files_behind(const std::string& index_path, std::span<const ListedSet> sets) {
  const std::string ending = contains(index_path, ".safetensors.") ? ".safetensors" : ".bin";
  for (const ListedSet& listed : sets) {
    if (!listed.files.empty() && !listed.set.is_companion &&
        folder_of(listed.files[0]) == folder_of(index_path) && listed.files[0].ends_with(ending)) {
      return listed.files;
    }
  }
  return {};
}

// Empty if nothing that the index could mean is there.
std::optional<Checkpoint> read_indexed(FileSet& files, const ListedSet& chosen, const ByteSource& source,
                                       std::span<const ListedSet> sets) {
  const ShardIndex index = read_shard_index(source);
  source.finish_header();
  std::vector<FileRequest> requests = shard_requests(files, index, folder_of(chosen.set.path));
  // transformers, too, takes a single file before an index of other files.
  const bool is_overruled = chosen.files.size() == 1 && !parse_part_name(chosen.files[0]) &&
                            std::ranges::count(requests, chosen.files[0], &FileRequest::path) == 0;
  std::vector<SourcePtr> sources = is_overruled ? std::vector<SourcePtr>() : files.open(requests);
  if (std::ranges::any_of(sources, [](const SourcePtr& shard) { return shard != nullptr; })) {
    Checkpoint checkpoint = read_shards(files, requests, sources, index.tensor_count);
    for (const std::string& fault : find_index_faults(index, checkpoint)) add_fault(checkpoint, fault);
    declare_parameters(checkpoint, index.total_parameters);
    checkpoint.set.path = chosen.set.path;
    return checkpoint;
  }
  const std::vector<std::string> present =
      chosen.files.empty() ? files_behind(chosen.set.path, sets) : chosen.files;
  if (present.empty()) return std::nullopt;
  requests = header_requests(present);
  sources = files.open(requests);
  if (!sources[0]) return std::nullopt;
  Checkpoint checkpoint = read_unindexed(files, requests, sources);
  add_fault(checkpoint,
            fmt::format("{} is stale: it names {}, but the weights start with {}. Those are counted.",
                        index.name, printable(index.shards[0].path), printable(present[0])));
  return checkpoint;
}

JsonNode read_json_or_warn(const SourcePtr& source, Checkpoint& checkpoint) {
  try {
    return read_json(source);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    checkpoint.warnings.push_back(fmt::format("{} The tensors are counted without it.", error.what()));
    return {};
  }
}

// A GGUF describes itself, and the config beside an adapter is its base model's.
std::vector<FileRequest> config_requests(const std::string& path) {
  if (path.ends_with(".gguf") || path.substr(folder_of(path).size()).starts_with("adapter_model.")) return {};
  const std::string folder = config_folder(path);
  return {{folder + kConfigFile, kWholeFile},
          {folder + "hf_quant_config.json", kWholeFile},
          {folder + "quantize_config.json", kWholeFile}};
}

// Empty if none of the set's files exists.
std::optional<Checkpoint> read_set(FileSet& files, const ListedSet& chosen, std::span<const ListedSet> sets) {
  const std::string& path = chosen.set.path;
  const bool indexed = is_index_name(path);
  std::vector<FileRequest> requests =
      indexed ? std::vector<FileRequest>{{path, kWholeFile}} : header_requests(chosen.files);
  const std::size_t own = requests.size();
  std::ranges::move(config_requests(path), std::back_inserter(requests));
  const std::vector<SourcePtr> sources = files.open(requests);
  if (own == 1 && !sources[0]) return std::nullopt;
  std::optional<Checkpoint> checkpoint =
      indexed ? read_indexed(files, chosen, *sources[0], sets)
              : read_unindexed(files, std::span(requests).first(own), std::span(sources).first(own));
  if (!checkpoint) return std::nullopt;
  if (sources.size() > own && checkpoint->format != Format::kGguf) {
    checkpoint->config = read_json_or_warn(sources[own], *checkpoint);
    checkpoint->quantization =
        read_json_or_warn(sources[own + 1] ? sources[own + 1] : sources[own + 2], *checkpoint);
  }
  declare_parameters(*checkpoint, parse_unsigned(checkpoint->metadata.text_or(kDeclaredParameters, "")));
  checkpoint->set.name = chosen.set.name;
  if (checkpoint->set.path.empty()) checkpoint->set.path = checkpoint->files.front().path;
  return checkpoint;
}

// Some releases keep the multi-token prediction head in a file that the index does not name.
void add_mtp_file(FileSet& files, const std::string& path, Checkpoint& checkpoint) {
  const auto is_mtp = [](const StoredTensor& tensor) { return contains('.' + tensor.name, ".mtp."); };
  if (std::ranges::any_of(checkpoint.tensors, is_mtp)) return;
  const std::vector<FileRequest> requests = {header_request(path)};
  Checkpoint head = read_shards(files, requests, files.open(requests));
  if (!std::ranges::all_of(head.tensors, is_mtp)) return;
  checkpoint.warnings.push_back(
      fmt::format("{} is not among the model's shards. It is counted as its MTP head.",
                  head.files.front().source->name()));
  append_shard(checkpoint, std::move(head));
}

void add_unlisted_mtp(FileSet& files, std::span<const ListedSet> sets, Checkpoint& checkpoint) {
  if (checkpoint.format != Format::kSafetensors) return;
  const std::string folder = folder_of(checkpoint.set.path);
  for (const ListedSet& listed : sets) {
    const std::string& path = listed.set.path;
    const bool is_named_so = path == folder + "mtp.safetensors" || path == folder + "model-mtp.safetensors" ||
                             path == folder + "model_mtp.safetensors";
    if (is_named_so && std::ranges::count(checkpoint.files, path, &WeightFile::path) == 0)
      add_mtp_file(files, path, checkpoint);
  }
}

void describe_sets(Checkpoint& checkpoint, std::span<const ListedSet> sets) {
  std::set<std::string_view> counted;
  for (const WeightFile& file : checkpoint.files) {
    counted.insert(file.path);
    checkpoint.set.file_count += 1;
    checkpoint.set.file_bytes += file.source->size();
  }
  for (const ListedSet& listed : sets) {
    const auto is_counted = [&](const std::string& path) { return counted.contains(path); };
    const bool is_other = listed.files.empty() ? listed.set.name != checkpoint.set.name
                                               : !std::ranges::all_of(listed.files, is_counted);
    if (!is_other) continue;
    if (listed.set.name != checkpoint.set.name) {
      checkpoint.other_sets.push_back(listed.set);
    } else {
      checkpoint.warnings.push_back(fmt::format(
          "{} is named like a shard, but is not in the index and is not counted. Name it to see it.",
          printable(*std::ranges::find_if_not(listed.files, is_counted))));
    }
  }
}

Checkpoint read_lone_config(FileSet& files, const std::string& path) {
  Checkpoint checkpoint{Format::kFormula};
  checkpoint.config = read_json(open_whole(files, {path}).front());
  checkpoint.set.path = path;
  return checkpoint;
}

ListedSet named_set(const std::string& path) {
  return {{"", path}, is_index_name(path) ? std::vector<std::string>() : std::vector{path}};
}

Checkpoint read_named(FileSet& files, const std::string& path) {
  if (path.ends_with(".json") && !is_index_name(path)) return read_lone_config(files, path);
  std::optional<Checkpoint> checkpoint = read_set(files, named_set(path), {});
  if (!checkpoint) {
    fail("{} lacks {}{}. Check the name, or download the weights.", files.name(),
         is_index_name(path) ? "every shard of " : "", printable(path));
  }
  describe_sets(*checkpoint, {});
  return *std::move(checkpoint);
}

// Where nothing can be listed, the names that libraries look for are tried in turn.
std::optional<Checkpoint> read_usual_names(FileSet& files) {
  for (const char* path :
       {"model.safetensors.index.json", "model.safetensors", "pytorch_model.bin.index.json",
        "pytorch_model.bin", "diffusion_pytorch_model.safetensors.index.json",
        "diffusion_pytorch_model.safetensors", "adapter_model.safetensors"}) {
    if (std::optional<Checkpoint> checkpoint = read_set(files, named_set(path), {})) return checkpoint;
  }
  return std::nullopt;
}

std::optional<Checkpoint> read_default(FileSet& files, std::span<const ListedSet> sets) {
  if (!files.list()) return read_usual_names(files);
  for (const ListedSet& listed : sets) {
    std::optional<Checkpoint> checkpoint = read_set(files, listed, sets);
    if (!checkpoint) continue;
    // With this key a config tells transformers which of the files to load.
    const JsonNode preferred = checkpoint->config["transformers_weights"];
    for (const ListedSet& other : sets) {
      if (&other != &listed && preferred.is_string() && other.set.path == preferred.text())
        return read_set(files, other, sets);
    }
    return checkpoint;
  }
  return std::nullopt;
}

Checkpoint read_without_weights(FileSet& files) {
  Checkpoint checkpoint = read_lone_config(files, kConfigFile);
  if (checkpoint.config) return checkpoint;
  fail(
      "{} has no safetensors, GGUF, PyTorch or ONNX weights{}, and no config.json. Name the folder or file "
      "with "
      "the weights.",
      files.name(), files.list() ? "" : " under the usual names");
}

}  // namespace

Checkpoint read_checkpoint(FileSet& files, std::string_view file, std::string_view set_name) {
  if (!file.empty() && file != "model_index.json") return read_named(files, std::string(file));
  const std::vector<ListedSet> sets =
      files.list() ? find_weight_sets(*files.list()) : std::vector<ListedSet>();
  const bool is_picked = !set_name.empty() && set_name != "latest";
  std::optional<Checkpoint> checkpoint =
      is_picked ? read_set(files, pick_weight_set(sets, set_name, files.name()), sets)
                : read_default(files, sets);
  if (!checkpoint && is_picked)
    fail("{} has an index for '{}', but none of its shards. Download them.", files.name(),
         printable(set_name));
  if (!checkpoint) return read_without_weights(files);
  add_unlisted_mtp(files, sets, *checkpoint);
  describe_sets(*checkpoint, sets);
  return *std::move(checkpoint);
}

}  // namespace weigh
