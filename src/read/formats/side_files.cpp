#include "read/formats/side_files.h"

#include <algorithm>
#include <cctype>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/formats/sniff.h"

namespace weigh {
namespace {

// Those that few models have, and that are not worth a request where there is no listing.
bool is_listed_side_file(std::string_view path) {
  if (path.starts_with("additional_chat_templates/")) return path.ends_with(".jinja");
  // sentence-transformers keeps the modules after the model itself in "1_Pooling" and so on.
  const bool is_in_module = contains(path, "/") && parse_unsigned(path.substr(0, path.find('_'))) > 0U &&
                            std::isupper(static_cast<unsigned char>(path[path.find('_') + 1])) != 0;
  return is_in_module || path == "modules.json" || path == "sentence_bert_config.json" ||
         path == "config_sentence_transformers.json" || path == "tekken.json";
}

}  // namespace

void require_within_limit(const ByteSource& source, std::uint64_t bytes, std::uint64_t limit) {
  if (bytes <= limit) return;
  fail("{} needs {} read into memory, over the limit of {} for such a file. Check that it is the right one.",
       source.name(), format_binary_bytes(bytes), format_binary_bytes(limit));
}

std::string read_head(const ByteSource& source, std::uint64_t length) {
  std::string head(std::min(length, source.size()), '\0');
  source.read_header(0, std::as_writable_bytes(std::span(head)));
  return head;
}

std::string read_text(const ByteSource& source) {
  require_within_limit(source, source.size(), kMaxSideFileBytes);
  std::string text = read_head(source, source.size());
  refuse_placeholder(source, text);
  return text;
}

JsonNode read_json(const SourcePtr& source) {
  if (!source) return {};
  JsonNode root = JsonNode::parse(read_text(*source), source->name());
  if (!root.is_object()) fail("{} does not hold a JSON object. Download it again.", source->name());
  return root;
}

std::vector<SourcePtr> open_whole(FileSet& files, const std::vector<std::string>& paths) {
  std::vector<FileRequest> requests;
  requests.reserve(paths.size());
  for (const std::string& path : paths) requests.push_back({path, kWholeFile});
  return files.open(requests);
}

std::string folder_of(std::string_view path) { return std::string(path.substr(0, path.rfind('/') + 1)); }

std::vector<std::string> side_file_paths(FileSet& files, const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string_view name : split("config.json generation_config.json hf_quant_config.json "
                                           "quantize_config.json tokenizer.json tokenizer_config.json "
                                           "special_tokens_map.json added_tokens.json tokenizer.model "
                                           "tiktoken.model spiece.model vocab.json vocab.txt merges.txt "
                                           "chat_template.jinja chat_template.json preprocessor_config.json "
                                           "processor_config.json video_preprocessor_config.json",
                                           ' ')) {
    paths.push_back(folder + std::string(name));
  }
  if (!files.list()) return paths;
  for (const FileEntry& file : *files.list()) {
    if (file.path.starts_with(folder) && is_listed_side_file(file.path.substr(folder.size())))
      paths.push_back(file.path);
  }
  return paths;
}

}  // namespace weigh
