#include "plan/recipe/document_mark.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/core/error.h"
#include "read/decode/view_reader.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMostPositionValues = 64 * kMiB;
constexpr std::string_view kTokenTypes = "token_types.weight";

// For each position, the chance that a query has ended before it, if it may end after any token.
std::vector<float> document_shares(std::uint64_t positions, std::uint64_t query_tokens) {
  constexpr std::uint64_t kFirstOfDocument = 3;  // after a query of one token and the two around it
  std::vector<float> shares(positions);
  if (query_tokens == 0) return shares;
  const float goes_on = 1 - 1 / (static_cast<float>(query_tokens) + 0.5F);
  float query_share = 1;
  for (std::uint64_t position = kFirstOfDocument; position < positions; ++position)
    shares[position] = 1 - (query_share *= goes_on);
  return shares;
}

std::vector<float> first_rows(const Model& model, const View& view, std::uint64_t rows) {
  require_readable(model, view);
  std::vector<float> values(rows * row_length(view.shape));
  read_view(model, view, {0, rows}, values);
  return values;
}

void add_mark(std::span<const float> types, std::span<const float> shares, std::span<float> rows) {
  const std::size_t width = types.size() / 2;
  for (std::size_t row = 0; row < shares.size(); ++row) {
    for (std::size_t i = 0; i < width; ++i)
      rows[row * width + i] += shares[row] * (types[width + i] - types[i]);
  }
}

// Without a shape if there is none.
View view_named(const Model& gguf, std::string_view name) {
  const auto weight = std::ranges::find(gguf.weights, name, &Weight::name);
  if (weight == gguf.weights.end()) return {};
  return whole_view(*weight, static_cast<std::uint32_t>(weight - gguf.weights.begin()));
}

std::string assumed_query_key(const Model& gguf) {
  return fmt::format("{}.{}", gguf.architecture.name, kAssumedQueryKey);
}

}  // namespace

void mark_document_by_position(const Model& model, std::uint64_t query_tokens, Layout& layout) {
  const auto view_of = [&](std::string_view name) -> View& {
    return std::ranges::find(layout.tensors, name, &OutputTensor::name)->view;
  };
  View& positions = view_of("position_embd.weight");
  if (element_count(positions.shape) > kMostPositionValues)
    fail("{} gives positions of more than the limit of {} values. Mend the config.",
         model.config.root.where(), kMostPositionValues);
  const std::uint64_t count = positions.shape.front();
  positions = {.shape = positions.shape, .constants = first_rows(model, positions, count)};
  add_mark(first_rows(model, view_of(kTokenTypes), 2), document_shares(count, query_tokens),
           positions.constants);
}

bool can_mark_document(const Model& gguf) {
  const Metadata& keys = gguf.checkpoint.metadata;
  const Shape types = view_named(gguf, kTokenTypes).shape;
  const Shape words = view_named(gguf, "token_embd.weight").shape;
  if (types.size() != 2 || words.size() != 2 || types.front() < 2 || types.back() != words.back())
    return false;
  // Other converters leave the positions as they are.
  return keys.find(assumed_query_key(gguf)) != nullptr ||
         (keys.find("weigh.source") == nullptr && keys.text_or("tokenizer.ggml.model", "") == kWordPiece);
}

std::vector<float> marked_embeddings(const Model& gguf, std::span<const std::int32_t> tokens,
                                     std::size_t document_start) {
  const View words = view_named(gguf, "token_embd.weight");
  require_readable(gguf, words);
  const std::uint64_t width = row_length(words.shape);
  std::vector<float> rows(tokens.size() * width);
  std::vector<float> shares =
      document_shares(tokens.size(), gguf.checkpoint.metadata.count_or(assumed_query_key(gguf), 0));
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    read_view(gguf, words, {static_cast<std::uint64_t>(tokens[i]), 1},
              std::span(rows).subspan(i * width, width));
    // The positions hold that share of the mark already.
    shares[i] = (i < document_start ? 0.0F : 1.0F) - shares[i];
  }
  add_mark(first_rows(gguf, view_named(gguf, kTokenTypes), 2), shares, rows);
  return rows;
}

}  // namespace weigh
