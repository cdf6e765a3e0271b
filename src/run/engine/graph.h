// The graph that llama.cpp builds for a batch, noted node by node and never computed there.
//
// A seam is a node that holds all that the rest of the graph needs, such as the residual stream after the
// attention. The seams cut the graph into blocks, each of which can be run by itself. A site is one input of
// products with weights: Q, K and V share a site.
#pragma once

#include <ggml.h>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "protocol.h"

namespace weigh::engine {

class Graph {
 public:
  struct Site {
    std::size_t block = 0;
    ggml_tensor* input = nullptr;
    std::vector<ggml_tensor*> products;
    // Where the streams are compared, unless at the input: the one product, or the seam that it is added to.
    ggml_tensor* aim = nullptr;
    float gain = 1;  // from the product to the aim
    // Its inputs serve nothing else, and with the block's own they are all that the next seam needs.
    bool ends_block = false;

    // The first product with a stack of matrices, or null.
    const ggml_tensor* stacked() const;
    std::int64_t matrices() const { return stacked() != nullptr ? stacked()->src[0]->ne[2] : 0; }
    // One, unless each matrix of a stack has inputs of its own.
    std::int64_t hessians() const;
    std::int64_t miss_width() const { return (aim != nullptr ? aim : input)->ne[0]; }
  };

  struct Outline {
    Feed feed = Feed::kTokens;
    std::size_t tokens = 0;
    std::size_t width = 0;  // of the hidden states
    std::string last_node;
  };

  // From llama.cpp's callback. It keeps the node from being computed.
  void note(ggml_tensor& node);
  // Once all are noted. Only `weights` get sites. Throws a std::runtime_error if it lacks the outer seams.
  void finish(const Outline& outline, const std::set<std::string>& weights);

  const std::vector<ggml_tensor*>& nodes() const { return nodes_; }
  std::size_t index_of(const ggml_tensor* node) const { return indices_.at(node); }
  // Each block starts after one, and what follows the last is a block too. Empty if it is fed tokens.
  const std::vector<ggml_tensor*>& seams() const { return seams_; }
  // In the order in which they run.
  const std::vector<Site>& sites() const { return sites_; }

 private:
  void find_seams(const Outline& outline);
  void find_sites(const std::set<std::string>& weights);
  void choose_aim(Site& site, bool is_last) const;

  std::vector<ggml_tensor*> nodes_;
  std::map<const ggml_tensor*, std::size_t> indices_;
  std::vector<std::vector<std::size_t>> users_;  // of each node that follows from the hidden states
  std::vector<ggml_tensor*> seams_;
  std::vector<Site> sites_;
};

}  // namespace weigh::engine
