#include "app/publish/ledger.h"

#include <fmt/format.h>
#include <json/json.h>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/io/local_file.h"
#include "base/io/output_file.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

fs::path ledger_entry(std::string_view kind, std::string_view key) {
  return cache_path(kResultCache) / make_key({"published v1", kind, key});
}

std::string content_of(const fs::path& path) {
  const SourcePtr file = open_local_file(path);
  return file ? read_head(*file, file->size()) : "";
}

Json::Value stamp_of(const QuantizeFile& file) {
  const SourcePtr opened = open_local_file(file.path);
  Json::Value stamp;
  stamp["path"] = file.path;
  stamp["bytes"] = Json::UInt64{file.bytes};
  stamp["version"] = opened ? fmt::format("{} {}", opened->size(), opened->version()) : "";
  return stamp;
}

QuantizeFile unchanged_file(const JsonNode& stamp) {
  QuantizeFile file{stamp["path"].text(), stamp["bytes"].count()};
  if (stamp_of(file)["version"].asString() != stamp["version"].text()) fail("{} has changed.", file.path);
  return file;
}

}  // namespace

std::optional<std::vector<QuantizeOutput>> finished_outputs(const std::string& key) try {
  std::vector<QuantizeOutput> outputs;
  for (const JsonNode& entry :
       JsonNode::parse(content_of(ledger_entry("outputs", key)), "the ledger").items()) {
    QuantizeOutput& output = outputs.emplace_back(QuantizeOutput{.target = entry["target"].text(),
                                                                 .bits_per_weight = entry["bits"].real(),
                                                                 .modelfile = entry["modelfile"].text()});
    for (const JsonNode& stamp : entry["files"].items()) output.files.push_back(unchanged_file(stamp));
    if (!output.modelfile.empty() && !is_present(output.modelfile)) return std::nullopt;
    if (entry["projector"]) output.projector = unchanged_file(entry["projector"]);
  }
  return outputs.empty() ? std::nullopt : std::optional(outputs);
} catch (const Error&) {
  return std::nullopt;
}

void note_outputs(const std::string& key, const std::vector<QuantizeOutput>& outputs) {
  Json::Value list(Json::arrayValue);
  for (const QuantizeOutput& output : outputs) {
    Json::Value& entry = list.append(Json::objectValue);
    entry["target"] = output.target;
    entry["bits"] = output.bits_per_weight;
    entry["modelfile"] = output.modelfile;
    for (const QuantizeFile& file : output.files) entry["files"].append(stamp_of(file));
    if (output.projector) entry["projector"] = stamp_of(*output.projector);
  }
  write_entry(ledger_entry("outputs", key), Json::writeString(Json::StreamWriterBuilder(), list));
}

void require_own_file(const fs::path& path, bool overwrite) {
  if (overwrite || !is_present(path) ||
      is_present(ledger_entry(fs::absolute(path).lexically_normal().string(), content_of(path))))
    return;
  fail("{} exists, and is not as weigh left it. Add --force to replace it, or choose another folder.",
       path.string());
}

void write_own_file(const fs::path& path, std::string_view content) {
  write_entry(ledger_entry(fs::absolute(path).lexically_normal().string(), content), "written");
  write_whole_file(path, content, /*overwrite=*/true);
}

}  // namespace weigh
