#include "batch.h"

#include <algorithm>

#include "packed_products.h"

namespace weigh::engine {
namespace {

ggml_tensor* routing_of(const Graph::Site& site) {
  const ggml_tensor* stacked = site.stacked();
  return stacked != nullptr && stacked->op == GGML_OP_MUL_MAT_ID ? stacked->src[2] : nullptr;
}

std::vector<ggml_tensor*> routings_in(const Graph& graph, std::size_t block) {
  std::vector<ggml_tensor*> routings;
  if (block + 1 >= graph.seams().size()) return routings;
  for (std::size_t i = graph.index_of(graph.seams()[block]); i < graph.index_of(graph.seams()[block + 1]);
       ++i) {
    if (graph.nodes()[i]->op == GGML_OP_MUL_MAT_ID) routings.push_back(graph.nodes()[i]->src[2]);
  }
  return routings;
}

const Graph::Site& last_site_of(const Graph& graph, std::size_t block) {
  return *(std::ranges::upper_bound(graph.sites(), block, {}, &Graph::Site::block) - 1);
}

bool is_packed(const Workspace& workspace, const Graph::Site& site) {
  return packed::can_multiply(workspace, *site.products.front());
}

}  // namespace

std::int64_t saved_length(const Workspace& workspace, const Graph::Site& site) {
  return is_packed(workspace, site) ? packed::entries_for(site.input->ne[0]) : site.input->ne[0];
}

Batch::Batch(const Graph& graph, const Replacements& replacements, const Pass& pass,
             std::span<const Tap> taps, PassFiles& files, Leaves& leaves)
    : graph_(graph),
      files_(files),
      size_(6 * graph_.nodes().size() + 16 * taps.size() + 64),
      nodes_(size_),
      held_(3 * taps.size() + 5),
      own_(graph_, nodes_, leaves, replacements),
      clean_(graph_, nodes_, leaves, originals_),
      scheduler_(leaves.workspace().scheduler(2 * size_)) {
  const std::vector<ggml_tensor*>& seams = graph_.seams();
  const auto states = [&] { return ggml_dup_tensor(held_.context.get(), seams.front()); };
  if (!seams.empty()) input_ = states();
  if (files.output.is_named()) output_ = states();
  std::vector<ggml_tensor*> routings;
  if (files.clean_input.is_named()) routings = routings_in(graph_, pass.first_block);
  if (files.clean_input.is_named() && !taps.empty()) {
    const Graph::Site& site = graph_.sites().at(taps.front().site);
    (site.aim != nullptr && site.aim == seams.at(site.block + 1) ? clean_output_ : clean_input_) = states();
  }
  if (!routings.empty() && clean_input_ == nullptr) clean_input_ = states();
  const Graph::Site* last = files.saved.is_named() ? &last_site_of(graph_, pass.first_block) : nullptr;
  if (last != nullptr)
    saved_ = ggml_new_tensor_4d(
        held_.context.get(), is_packed(leaves.workspace(), *last) ? GGML_TYPE_I32 : GGML_TYPE_F32,
        saved_length(leaves.workspace(), *last), last->input->ne[1], last->input->ne[2], last->input->ne[3]);
  for (const Tap& tap : taps) hold(graph_.sites().at(tap.site));
  leaves.workspace().allocate(held_);

  if (input_ != nullptr) own_.start_at(seams.at(pass.first_block), input_);
  if (last != nullptr && taps.empty()) own_.start_at(last->input, saved_);
  if (clean_input_ != nullptr) clean_.start_at(seams.at(pass.first_block), clean_input_);
  // No change to a matrix makes up for a token that went to another expert.
  for (ggml_tensor* routing : routings) own_.follow(clean_, routing);
  if (clean_output_ != nullptr) clean_.start_at(seams.at(pass.first_block + 1), clean_output_);
  for (const Tapped& tapped : tapped_) add_tap(tapped);
  if (last != nullptr && !taps.empty())
    keep(saved_->type == GGML_TYPE_I32 ? own_.narrowed(last->input) : own_.run_to(last->input), saved_);
  if (output_ != nullptr) keep(own_.run_to(seams.at(pass.end_block)), output_);
  nodes_.allocate(scheduler_.get());
}

void Batch::run(std::uint64_t first_token, std::deque<Sums>& sums, ggml_backend_sched* scheduler) {
  files_.input.read(first_token, input_);
  files_.clean_input.read(first_token, clean_input_);
  files_.clean_output.read(first_token, clean_output_);
  if (tapped_.empty()) files_.saved.read(first_token, saved_);
  nodes_.compute(scheduler_.get());
  if (!tapped_.empty()) files_.saved.write(first_token, saved_);
  files_.output.write(first_token, output_);
  for (std::size_t i = 0; i < tapped_.size(); ++i)
    sums[i].add(tapped_[i].inputs, tapped_[i].misses, targets_of(tapped_[i]), scheduler);
}

void Batch::hold(const Graph::Site& site) {
  ggml_context* context = held_.context.get();
  const std::int64_t rows = ggml_nrows(site.input);
  tapped_.push_back({site, ggml_new_tensor_2d(context, GGML_TYPE_F32, site.input->ne[0], rows),
                     files_.clean_input.is_named()
                         ? ggml_new_tensor_2d(context, GGML_TYPE_F32, site.miss_width(), rows)
                         : nullptr,
                     routing_of(site) != nullptr ? ggml_dup_tensor(context, routing_of(site)) : nullptr});
}

void Batch::keep(ggml_tensor* node, ggml_tensor* held) const {
  nodes_.add(ggml_cpy(nodes_.context.get(), node, held));
}

void Batch::add_tap(const Tapped& tapped) {
  const Graph::Site& site = tapped.site;
  ggml_context* context = nodes_.context.get();
  // The norms that follow divide by the state's length, which is vast for a text's first token.
  ggml_tensor* lengths = nullptr;
  if (clean_output_ != nullptr && ggml_is_matrix(site.input) &&
      ggml_are_same_shape(tapped.misses, clean_output_))
    lengths = ggml_sqrt(
        context,
        ggml_scale_bias(context, ggml_sum_rows(context, ggml_sqr(context, clean_output_)), 1, 1e-12F));
  const auto weighted = [&](ggml_tensor* rows) {
    return lengths == nullptr ? rows : ggml_div(context, rows, lengths);
  };
  keep(weighted(own_.run_to(site.input)), tapped.inputs);
  if (tapped.experts != nullptr) keep(own_.run_to(routing_of(site)), tapped.experts);
  if (tapped.misses == nullptr) return;
  const auto rows_of = [&](Stream& stream) {
    ggml_tensor* node = stream.run_to(site.aim != nullptr ? site.aim : site.input);
    return ggml_is_contiguous(node) ? node : ggml_cont(context, node);
  };
  ggml_tensor* own = rows_of(own_);
  ggml_tensor* misses = weighted(ggml_sub(context, rows_of(clean_), own));
  keep(site.gain == 1 ? misses : ggml_scale(context, misses, 1 / site.gain), tapped.misses);
}

std::vector<std::int32_t> Batch::targets_of(const Tapped& tapped) {
  if (tapped.site.stacked() == nullptr) return {};
  std::vector<std::int32_t> targets(tapped.experts != nullptr ? ggml_nelements(tapped.experts)
                                                              : tapped.inputs->ne[1]);
  if (tapped.experts != nullptr) {
    ggml_backend_tensor_get(tapped.experts, targets.data(), 0, ggml_nbytes(tapped.experts));
    return targets;
  }
  for (std::int64_t row = 0; row < std::ssize(targets); ++row)
    targets[row] = static_cast<std::int32_t>(row / tapped.site.input->ne[1] % tapped.site.matrices());
  return targets;
}

}  // namespace weigh::engine
