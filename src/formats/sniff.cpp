#include "formats/sniff.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/side_files.h"

namespace weigh {

void refuse_placeholder(const ByteSource& source, std::string_view head) {
  if (head.starts_with("version https://git-lfs")) {
    fail(
        "{} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository, or give weigh "
        "the model's Hub name.",
        source.name());
  }
  const std::string start = to_lower(trim(head.substr(0, 64)));
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail(
        "{} is a web page, not a model file. Download it from its /resolve/ address, or give weigh the "
        "model's Hub name.",
        source.name());
  }
}

Format sniff_format(const ByteSource& source) {
  const std::string head = read_head(source, 64);
  if (head.empty()) fail("{} is empty. Download it again.", source.name());
  refuse_placeholder(source, head);
  if (head.starts_with("GGUF")) return Format::kGguf;
  // A length whose upper half is zero, then a JSON object.
  if (head.size() > 8 && head.compare(4, 4, std::string(4, '\0')) == 0 &&
      trim(head.substr(8)).starts_with('{')) {
    return Format::kSafetensors;
  }
  if (head.size() <= 8)
    fail("{} is truncated: it has only {} bytes. Download it again.", source.name(), head.size());
  fail(
      "{} is neither safetensors nor GGUF: it starts with '{}'. Name a model file, its folder or a Hub "
      "repository.",
      source.name(), printable(head.substr(0, 8)));
}

}  // namespace weigh
