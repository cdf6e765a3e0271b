#include "app/publish/inputs.h"

#include "base/cache/checksum.h"
#include "base/cache/methods.h"
#include "base/cache/store.h"
#include "plan/recipe/saved_recipe.h"
#include "read/formats/side_files.h"
#include "read/hub/locate.h"
#include "read/source/fingerprint.h"

namespace weigh {
namespace {

std::string checksum_of_file(const SourcePtr& file, const Monitor& monitor) {
  Checksum checksum;
  if (file) checksum.add(*file, monitor.cancel);
  return checksum.hex();
}

std::string checksum_of_named(const std::string& name, const QuantizeRequest& request) {
  if (name.empty()) return {};
  const Location location = locate(name, "", request.source.network);
  if (location.file.empty() || !location.revision.empty()) return location.label + location.revision;
  const FileRequest file{location.file, 64};
  return checksum_of_file(location.files->open({&file, 1}).front(), request.monitor);
}

std::string key_of_message(const ChatMessage& message) {
  std::string key =
      make_key({message.role, message.content, message.reasoning, message.call_id, message.tool_name});
  for (const ToolCall& call : message.calls) key = make_key({key, call.id, call.name, call.arguments});
  for (const std::string& tool : message.tools) key = make_key({key, tool});
  return key;
}

}  // namespace

std::string key_of_inputs(const QuantizeRequest& request, const Source& source,
                          const std::optional<CalibrationOptions>& calibration) {
  std::string key =
      make_key({method_version("publish"), identity_of(source), checksum_of_named(request.imatrix, request),
                request.recipe.empty() ? "" : saved_recipe_text(read_saved_recipe(request.recipe))});
  // A commit stands for them already, and a GGUF holds what they would.
  if (source.revision.empty() && source.model.checkpoint.format != Format::kGguf) {
    for (const SourcePtr& file : open_whole(*source.files, side_file_paths(*source.files, source.folder)))
      key = make_key({key, checksum_of_file(file, request.monitor)});
  }
  if (!calibration) return key;
  for (const Corpus& corpus : calibration->texts) {
    key = make_key({key, corpus.text});
    for (const std::vector<ChatMessage>& chat : corpus.conversations) {
      key = make_key({key});
      for (const ChatMessage& message : chat) key = make_key({key, key_of_message(message)});
    }
  }
  return key;
}

}  // namespace weigh
