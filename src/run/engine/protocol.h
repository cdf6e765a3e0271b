// What weigh and weigh-engine say to each other over the engine's standard input and output.
//
// Each message is a Frame and its bytes. The engine starts with kHello, and ends its answer to each request
// with kDone or kFailure.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace weigh::engine {

inline constexpr std::uint64_t kProtocolVersion = 8;

enum class Message : std::uint8_t {
  kHello,     // Hello, then text that tells this build and its devices from others
  kLoad,      // Load, then the path; done with Loaded
  kTokenize,  // a byte that says whether to parse special tokens, then text; done with the ids
  kEnds,      // done with Ends, then the texts of the first and the last token
  // The Feed as a u64, then the path of the windows and names of weights, each ended by a zero. The file has
  // the number of windows and where each starts and the last ends, as u64, and then the ids.
  // Done with the number of blocks as a u64, and a SiteHeader with its names for each site.
  kSurvey,
  kReplace,  // Replace, the weight's name, then its bytes
  kRun,      // Run, the ids, then a row for each unless only they are fed
  kLogits,   // whole rows, in order; none when loaded to observe
  // Pass, its Taps, and five paths that are each ended by a zero and may be empty: the states that enter,
  // those that leave, the same two of the 16-bit model, which ask for one tap's cross sum, and the inputs of
  // the first block's last site. A pass with taps saves these, and one without goes on from them.
  kPass,
  kDone,
  kFailure,  // text
  kRestore,  // takes back every kReplace of a model that is observed
  kSum,      // SumRequest, about the last pass
  kRows,     // a batch's hidden states, a text's vector or scores, or SumRows and those rows
  kSample,   // Sample, then each text's ids; done with the same, all filled in
  kUnload,
  kEmbedRows,  // as kRun, for a model that was loaded to embed and is fed its embeddings
  kPieces,     // done with a Piece and its text for each token
  kTime,       // Time; done with Timed
};

struct Frame {
  std::uint64_t message;
  std::uint64_t bytes;
};

struct Hello {
  std::uint64_t version;
  std::uint64_t gpus;
  std::uint64_t free_gpu_bytes;  // of the one that has least
  std::array<char, 16> gpu_backend;
};

enum class Purpose : std::uint8_t { kVocabulary, kScore, kObserve, kReplace, kEmbed, kSample, kTime };

// llama-server's options, for kTime.
struct Serving {
  std::uint64_t cache_tokens;  // of all sequences
  std::uint64_t pools_cache;
  std::uint64_t micro_batch;
  std::uint64_t has_flash_attention;
  std::uint64_t embeds;
  std::array<float, 16> card_shares;  // all zero to go by their free memory
};

struct Load {
  std::uint64_t purpose;
  std::uint64_t context;  // of each sequence
  std::uint64_t sequences;
  std::uint64_t threads;
  std::uint64_t gpu_layers;
  std::uint64_t cpu_expert_layers;
  std::uint64_t has_classifier;   // for kEmbed, of a file that names no pooling
  std::array<char, 16> key_type;  // of the cache, by ggml's names
  std::array<char, 16> value_type;
  Serving serving;
};

struct Loaded {
  std::int64_t vocabulary;
  std::int64_t bos;  // negative when texts start without one
};

struct Ends {
  std::uint64_t bos_bytes;
  std::uint64_t adds_bos;
  std::uint64_t adds_eos;
};

// What llama-server does with a token that the model writes.
struct Piece {
  std::uint32_t bytes;  // of the text that a client gets
  bool ends_turn;
  bool is_suppressed;
  std::uint16_t infill_role;  // 1, 2 and 3 mark the prefix, the suffix and the middle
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

// One input of products with weights. See graph.h.
struct SiteHeader {
  std::uint64_t block;
  std::uint64_t width;
  std::uint64_t hessians;
  std::uint64_t experts;      // that each take some rows of the one Hessian's inputs; else zero
  std::uint64_t outputs;      // the rows of its cross sum, or zero where the inputs are compared
  std::uint64_t batch_bytes;  // of its inputs
  std::uint64_t saved_bytes;  // of a token's inputs in a file; zero where saving them would not help
  std::uint64_t name_bytes;
};

struct Pass {
  std::uint64_t first_window;
  std::uint64_t end_window;
  std::uint64_t first_block;
  std::uint64_t end_block;  // for the states that leave
  std::uint64_t taps;
};

// What a pass sums at a site.
struct Tap {
  std::uint64_t site;
  // With `is_split`, these are of the stack's matrices from `first_matrix` on, each with its own rows.
  std::uint64_t hessians;
  std::uint64_t is_split;
  std::uint64_t first_matrix = 0;
  std::uint64_t has_squares = 0;
};

// Squares and counts are of all rows, and then of those of each matrix of a stack. The counts end with the
// largest magnitude among the inputs.
enum class SumPart : std::uint8_t { kHessian, kCross, kSquares, kCounts };

struct SumRequest {
  std::uint64_t tap;
  std::uint64_t part;
  std::uint64_t matrix;
};

// The rows of a Hessian end at the diagonal or after it.
struct SumRows {
  std::uint64_t first;
  std::uint64_t length;
};

// Stands for a token that the model is to choose.
inline constexpr std::int32_t kOpenToken = -1;

struct Sample {
  std::uint64_t texts;
  std::uint64_t length;
  std::uint64_t seed;
};

// A timed batch draws on so many of the first tokens.
inline constexpr std::uint64_t kTimedTokens = 1024;

// Batches that follow each other, each with `tokens` for each of some sequences.
struct Time {
  std::uint64_t position = 0;  // zero starts them anew
  std::uint64_t tokens = 1;
  std::uint64_t first_sequence = 0;
  std::uint64_t sequences = 1;
  std::uint64_t batches = 1;
};

struct Timed {
  double seconds;            // of the median batch
  std::uint64_t used_bytes;  // since the load began: on the GPUs, or else in system memory
};

inline std::vector<const char*> zero_ended(std::string_view bytes) {
  std::vector<const char*> fields;
  for (std::size_t at = 0, end = 0; (end = bytes.find('\0', at)) != std::string_view::npos; at = end + 1)
    fields.push_back(&bytes[at]);
  return fields;
}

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
