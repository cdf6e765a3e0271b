#include "read/formats/tokenizer_json.h"

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/formats/sniff.h"
#include "read/formats/strict_json.h"

namespace weigh {
namespace {

namespace dom = simdjson::dom;

void read_vocabulary(dom::object vocabulary, const ByteSource& source, std::vector<std::string>& tokens) {
  tokens.reserve(vocabulary.size());
  for (const auto [text, value] : vocabulary) {
    const std::uint64_t id = value;
    if (id >= kMaxTokens) {
      fail("{}: token id {} is over the limit of {}. Download the file again.", source.name(), id,
           format_exact(kMaxTokens));
    }
    if (id >= tokens.size()) tokens.resize(id + 1);
    tokens[id] = text;
  }
}

std::string merge_text(dom::element merge) {
  if (merge.is_string()) return std::string(merge.get_string().value());
  // A space inside a half would read as the joint, so it takes its byte-level form.
  const auto half = [&](std::size_t index) {
    return replace_all(merge.at(index).get_string().value(), " ", "Ġ");
  };
  return half(0) + ' ' + half(1);
}

// The members of `object` as JSON text, less the two large ones.
std::string small_members(dom::object object, bool is_model) {
  std::vector<std::string> members;
  for (const dom::key_value_pair member : object) {
    if (is_model && (member.key == "vocab" || member.key == "merges")) continue;
    members.push_back(!is_model && member.key == "model"
                          ? "\"model\":" + small_members(member.value, /*is_model=*/true)
                          : simdjson::minify(member));
  }
  return '{' + join(members, ",") + '}';
}

}  // namespace

TokenizerJson read_tokenizer_json(const ByteSource& source) {
  const simdjson::padded_string text = read_padded(source, {0, source.size()});
  refuse_placeholder(source, text);
  TokenizerJson tokenizer;
  try {
    dom::parser parser;
    const simdjson::padded_string_view json = without_bom(text);
    const dom::object root = parser.parse(json.data(), json.size(), false);
    tokenizer.settings = JsonNode::parse(small_members(root, /*is_model=*/false), source.name());
    const dom::object model = root["model"];
    if (model["vocab"].is_object()) read_vocabulary(model["vocab"], source, tokenizer.tokens);
    if (model["vocab"].is_array()) {  // Unigram: pairs of token and score
      for (const dom::element pair : dom::array(model["vocab"])) {
        tokenizer.tokens.emplace_back(pair.at(0).get_string().value());
        tokenizer.scores.push_back(static_cast<float>(pair.at(1).get_double().value()));
      }
    }
    if (model["merges"].is_array()) {
      for (const dom::element merge : dom::array(model["merges"]))
        tokenizer.merges.push_back(merge_text(merge));
    }
  } catch (const simdjson::simdjson_error& error) {
    fail("{} is not a valid tokenizer file ({}). Download it again.", source.name(), error.what());
  }
  return tokenizer;
}

}  // namespace weigh
