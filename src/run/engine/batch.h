// A pass's graph for batches of one shape.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "graph.h"
#include "states_file.h"
#include "stream.h"
#include "sums.h"

namespace weigh::engine {

// In the order of the request.
struct PassFiles {
  PassFiles(const std::vector<const char*>& paths, bool has_taps)
      : input(paths.at(0), /*is_written=*/false),
        output(paths.at(1), /*is_written=*/true),
        clean_input(paths.at(2), /*is_written=*/false),
        clean_output(paths.at(3), /*is_written=*/false),
        saved(paths.at(4), has_taps) {}

  StatesFile input;
  StatesFile output;
  StatesFile clean_input;
  StatesFile clean_output;
  StatesFile saved;
};

// The four-byte entries in which the site's product takes a row of its inputs.
std::int64_t saved_length(const Workspace& workspace, const Graph::Site& site);

class Batch {
 public:
  Batch(const Graph& graph, const Replacements& replacements, const Pass& pass, std::span<const Tap> taps,
        PassFiles& files, Leaves& leaves);

  void run(std::uint64_t first_token, std::deque<Sums>& sums, ggml_backend_sched* scheduler);

 private:
  struct Tapped {
    const Graph::Site& site;
    ggml_tensor* inputs;
    ggml_tensor* misses;  // these two may be null
    ggml_tensor* experts;
  };

  void hold(const Graph::Site& site);
  void keep(ggml_tensor* node, ggml_tensor* held) const;
  void add_tap(const Tapped& tapped);
  static std::vector<std::int32_t> targets_of(const Tapped& tapped);

  const Graph& graph_;
  PassFiles& files_;
  std::size_t size_;
  Nodes nodes_;
  Tensors held_;
  Replacements originals_;
  Stream own_;
  Stream clean_;
  ggml_backend_sched_ptr scheduler_;
  ggml_tensor* input_ = nullptr;
  ggml_tensor* output_ = nullptr;
  ggml_tensor* clean_input_ = nullptr;
  ggml_tensor* clean_output_ = nullptr;
  ggml_tensor* saved_ = nullptr;
  std::vector<Tapped> tapped_;
};

}  // namespace weigh::engine
