// A BERT reranker adds one vector to the query's tokens and another to the document's. llama.cpp adds the
// first to all, which wrecks the ranking. No file can undo that, because the server tokenizes both texts
// alike.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plan/recipe/layout.h"

namespace weigh {

// The mean length of the queries that a file's positions were altered for. Zero if they are the original's.
inline constexpr std::string_view kAssumedQueryKey = "assumed_query_tokens";
inline constexpr std::uint64_t kUsualQueryTokens = 8;

// Each position takes the second vector as far as the document is likely to have begun there.
void mark_document_by_position(const Model& model, std::uint64_t query_tokens, Layout& layout);

// True for a GGUF whose original marks the document, and that has what it takes to do so.
bool can_mark_document(const Model& gguf);

// Rows that, in place of the embeddings of `tokens`, give that GGUF the original's inputs.
std::vector<float> marked_embeddings(const Model& gguf, std::span<const std::int32_t> tokens,
                                     std::size_t document_start);

}  // namespace weigh
