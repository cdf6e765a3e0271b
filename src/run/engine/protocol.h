// What weigh and weigh-engine say to each other over the engine's standard input and output.
//
// Each message is a Frame and its bytes. The engine starts with kHello, and ends its answer to each request
// with kDone or kFailure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace weigh::engine {

inline constexpr std::uint64_t kProtocolVersion = 4;

enum class Message : std::uint8_t {
  kHello,     // Hello, then text that tells this build and its devices from others
  kLoad,      // Load, then the path; done with Loaded
  kTokenize,  // a byte that says whether to parse special tokens, then text; done with the ids
  kEnds,      // done with Ends, then the texts of the first and the last token
  kObserve,   // names of weights, each ended by a zero
  kReplace,   // Replace, the weight's name, then its bytes
  kRun,       // Run, the ids, then a row for each unless only they are fed
  kLogits,    // whole rows, in order; none when loaded to observe
  kInputs,    // Inputs, the weight's name, the matrix numbers as i32, then the rows unless repeated
  kDone,
  kFailure,  // text
  kGoOn,     // answers kInputs, so that the two take turns on the cores: as a u64, the sum for the rows or 0
  kSum,      // its number as a u64; asks for a sum of the rows' products, which the GPU then forgets
  kRows,     // a batch's hidden states, a text's vector or scores, or one row of a sum up to the diagonal
  kUnload,
  kEmbedRows,  // as kRun, for a model that was loaded to embed and is fed its embeddings
};

struct Frame {
  std::uint64_t message;
  std::uint64_t bytes;
};

struct Hello {
  std::uint64_t version;
  std::uint64_t gpus;
  std::uint64_t free_gpu_bytes;  // of the one that has least
};

enum class Purpose : std::uint8_t { kVocabulary, kScore, kObserve, kReplace, kEmbed };

struct Load {
  std::uint64_t purpose;
  std::uint64_t context;
  std::uint64_t threads;
  std::uint64_t gpu_layers;
  std::uint64_t cpu_expert_layers;
  std::uint64_t has_classifier;  // for kEmbed, of a file that names no pooling
};

struct Loaded {
  std::int64_t vocabulary;
  std::int64_t bos;              // negative when texts start without one
  std::uint64_t free_gpu_bytes;  // of the first, for sums
};

struct Ends {
  std::uint64_t bos_bytes;
  std::uint64_t adds_bos;
  std::uint64_t adds_eos;
};

// What a run starts from.
enum class Feed : std::uint8_t { kTokens, kEmbeddings, kStates };

struct Run {
  std::uint64_t tokens;
  std::uint64_t first_wanted;  // the first position whose logits are sent
  std::uint64_t feed;
  std::uint64_t gives_states;  // those after the last layer, in place of logits
};

struct Replace {
  std::uint64_t name_bytes;
  std::uint64_t offset;
};

// What a weight, or a stack of them, was multiplied by.
struct Inputs {
  std::uint64_t name_bytes;
  std::uint64_t width;
  std::uint64_t rows;
  std::uint64_t matrices;
  std::uint64_t uses;         // matrices that each row goes to
  std::uint64_t is_repeated;  // the rows are those of the message before
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename Item>
std::string_view bytes_of_all(std::span<Item> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// Removes a value from the front. What is missing reads as zero.
template <typename Plain>
Plain take(std::string_view& bytes) {
  Plain value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

}  // namespace weigh::engine
