#include "observer.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <stdexcept>

#include "batch.h"
#include "versions.h"
#include "weights.h"

namespace weigh::engine {

Observer::Observer(llama_context* context, std::string last_node)
    : context_(context),
      workspace_(llama_n_threads_batch(context)),
      outline_{.width = static_cast<std::size_t>(llama_model_n_embd(llama_get_model(context))),
               .last_node = std::move(last_node)} {}

std::size_t Observer::batch_end(std::size_t first, std::size_t limit) const {
  std::size_t end = first + 1;
  while (end < std::min<std::size_t>(limit, first + llama_n_seq_max(context_)) &&
         starts_[end + 1] - starts_[end] == starts_[first + 1] - starts_[first])
    ++end;
  return end;
}

void Observer::build_graph(std::size_t first, std::size_t end) {
  graph_shape_ = {end - first, starts_[first + 1] - starts_[first]};
  outline_.tokens = starts_[end] - starts_[first];
  std::vector<Entry> entries(outline_.tokens);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {outline_.feed == Feed::kTokens ? tokens_[starts_[first] + i] : 0,
                  static_cast<llama_seq_id>(i / graph_shape_.second),
                  static_cast<llama_pos>(i % graph_shape_.second), true};
  }
  graph_ = {};
  llama_memory_clear(llama_get_memory(context_), true);
  if (!decode(context_, entries)) throw std::runtime_error("it cannot run the model");
  graph_.finish(outline_, weights_);
}

std::string Observer::survey(std::string_view request) {
  outline_.feed = static_cast<Feed>(take<std::uint64_t>(request));
  const std::vector<const char*> fields = zero_ended(request);
  weights_ = {fields.begin() + 1, fields.end()};
  std::ifstream file(fields.at(0), std::ios::binary);
  const auto read = [&]<typename Item>(std::vector<Item>& items, std::size_t count) {
    items.resize(count);
    require_sound(
        file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(Item))),
        fields[0]);
  };
  read(starts_, 1);
  read(starts_, starts_.front() + 1);
  read(tokens_, starts_.back());
  build_graph(0, batch_end(0, starts_.size() - 1));

  std::string answer(
      bytes_of(static_cast<std::uint64_t>(std::max<std::size_t>(graph_.seams().size(), 1) - 1)));
  for (const Graph::Site& site : graph_.sites()) {
    std::string names;
    for (const ggml_tensor* product : site.products) names += std::string(product->src[0]->name) + '\0';
    answer += bytes_of(SiteHeader{
        site.block, static_cast<std::uint64_t>(site.input->ne[0]),
        static_cast<std::uint64_t>(site.hessians()),
        static_cast<std::uint64_t>(site.hessians() == 1 ? site.matrices() : 0),
        static_cast<std::uint64_t>(site.aim == nullptr ? 0 : site.miss_width()),
        static_cast<std::uint64_t>(ggml_nbytes(site.input)),
        site.ends_block && !workspace_.has_gpu() ? saved_length(workspace_, site) * sizeof(float) : 0,
        names.size()});
    answer += names;
  }
  return answer;
}

void Observer::pass(std::string_view request) {
  const auto pass = take<Pass>(request);
  std::vector<Tap> taps(pass.taps);
  std::ranges::generate(taps, [&] { return take<Tap>(request); });
  PassFiles files(zero_ended(request), !taps.empty());
  sums_.clear();
  std::size_t nodes = 1;
  for (const Tap& tap : taps) {
    const Graph::Site& site = graph_.sites().at(tap.site);
    sums_.emplace_back(workspace_, tap,
                       Sums::Sizes{site.input->ne[0], files.clean_input.is_named() ? site.miss_width() : 0,
                                   site.matrices()});
    nodes = std::max(nodes, 2 * sums_.back().nodes());
  }
  const ggml_backend_sched_ptr scheduler = workspace_.scheduler(nodes);
  Leaves leaves(workspace_);
  std::optional<Batch> batch;
  for (std::size_t first = pass.first_window, end = 0; first < pass.end_window; first = end) {
    end = batch_end(first, std::min<std::size_t>(pass.end_window, starts_.size() - 1));
    if (outline_.feed == Feed::kTokens ||
        graph_shape_ !=
            std::pair<std::size_t, std::size_t>(end - first, starts_[first + 1] - starts_[first])) {
      batch.reset();
      leaves.forget_all_but_weights();
      build_graph(first, end);
    }
    if (!batch) batch.emplace(graph_, replacements_, pass, taps, files, leaves);
    batch->run(starts_[first], sums_, scheduler.get());
  }
}

void Observer::send_sum(std::string_view request, const Channel& channel) const {
  const auto wanted = take<SumRequest>(request);
  sums_.at(wanted.tap).send(static_cast<SumPart>(wanted.part), wanted.matrix, channel);
}

void Observer::replace(const std::string& name, std::size_t offset, std::string_view bytes) {
  for (const ggml_tensor* node : graph_.nodes()) {
    if (replacements_.contains(name) || node->src[0] == nullptr || node->src[0]->name != name) continue;
    Tensors& own = replacements_.try_emplace(name, 1).first->second;
    ggml_set_name(ggml_dup_tensor(own.context.get(), node->src[0]), name.c_str());
    allocate_on_host(own);
    ggml_backend_buffer_set_usage(own.buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  }
  write_weight(*replacements_.at(name).front(), offset, bytes);
}

}  // namespace weigh::engine
