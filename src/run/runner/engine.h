// weigh's end of the protocol with weigh-engine.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/monitor.h"
#include "base/io/byte_source.h"
#include "base/io/process.h"
#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/recipe/pooling.h"
#include "read/dataset/sample.h"
#include "read/model/architecture.h"
#include "run/engine/protocol.h"

namespace weigh {

// A GGUF on this machine.
struct Runnable {
  std::string label;
  std::string path;      // of its first file
  std::string identity;  // differs whenever the content does
  QuantWeights weights;
  Architecture architecture;
  SourcePtr stream;  // null unless the file at `path` has only the keys, and this has all of it
  ModelUse use = ModelUse::kGenerate;
};

// What one weight was multiplied by in one batch.
struct WeightInputs {
  std::string name;
  std::uint64_t width = 0;
  std::uint64_t matrices = 0;
  bool is_repeated = false;           // the rows are those of the call before
  std::vector<std::int32_t> targets;  // for each row, the matrices that it goes to
  std::vector<float> rows;
};

// Empty when there is none: WEIGH_ENGINE, beside this program or library, in the user's data, or on PATH.
std::filesystem::path find_engine();
// Throws, saying how to get it.
std::filesystem::path require_engine();

// The tokens at the start and at the end of a text, and whether the tokenizer adds them.
struct EndTokens {
  std::string bos;
  std::string eos;
  bool adds_bos = false;
  bool adds_eos = false;
};

// Every method throws an Error that names the model when the engine fails or dies.
class Engine {
 public:
  // Zero threads take every core. An engine that `yields` suits a caller that computes beside it.
  Engine(const Monitor& monitor, int threads, bool yields = false);

  // Differs between builds and devices, which round differently.
  const std::string& build() const { return build_; }
  const std::atomic<bool>* cancel() const { return cancel_; }
  // As many layers on the GPUs as fit.
  Offload offload_for(const Runnable& model, std::uint64_t context) const;

  // In place of the model before.
  void load(const Runnable& model, engine::Purpose purpose, std::uint64_t context = 0);
  const std::string& path() const { return path_; }
  void unload() { ask(engine::Message::kUnload, {}); }
  std::size_t vocabulary() const { return loaded_.vocabulary; }
  std::optional<std::int32_t> bos() const;

  std::vector<std::int32_t> tokenize(std::string_view text, bool parses_special);
  EndTokens end_tokens();

  void observe(std::span<const std::string> weights);
  // Only after a run.
  void replace(const std::string& weight, std::uint64_t offset, std::span<const std::byte> bytes);

  using OnLogits = std::function<void(std::size_t first_position, std::span<const float> rows)>;
  using OnInputs = std::function<void(const WeightInputs&)>;
  void run(std::span<const std::int32_t> tokens, std::size_t first_wanted, const OnLogits& on_logits,
           const OnInputs& on_inputs = {});
  // Of a model that was loaded to embed: its vector, or its scores. Any `rows` stand for the tokens'
  // embeddings.
  std::vector<float> embed(std::span<const std::int32_t> tokens, std::span<const float> rows = {});
  // For a slice of layers, with one of `rows` for each token. Gives the states after its last layer if
  // `request` asks for them.
  std::vector<float> run_slice(const engine::Run& request, std::span<const float> rows,
                               const OnLogits& on_logits, const OnInputs& on_inputs);

  // Beside the loaded model. Zero without a GPU.
  std::uint64_t free_gpu_bytes() const { return loaded_.free_gpu_bytes; }
  // From within an OnInputs, for rows that are not repeated: the GPU adds their products to the sum of that
  // number, which is not zero.
  void add_to_sum(std::uint64_t number) { next_sum_ = number; }
  // Each row up to the diagonal, in order.
  void take_sum(std::uint64_t number, const std::function<void(std::span<const float>)>& on_row);

 private:
  void send(engine::Message message, std::initializer_list<std::string_view> parts);
  engine::Frame receive_frame();
  template <typename Items>
  void receive(Items& items, std::uint64_t count);
  void receive_inputs();
  std::vector<float> receive_run(std::size_t position, const OnLogits& on_logits, const OnInputs& on_inputs);
  std::string finish(const engine::Frame& frame);
  std::string ask(engine::Message message, std::initializer_list<std::string_view> parts);
  [[noreturn]] void explain_death();

  const std::atomic<bool>* cancel_;
  int threads_;
  Process process_;
  engine::Hello hello_{};
  std::string build_;
  std::string label_ = "its start";
  std::string path_;
  engine::Loaded loaded_{};
  std::vector<float> logits_;
  WeightInputs inputs_;
  std::uint64_t next_sum_ = 0;
};

}  // namespace weigh
