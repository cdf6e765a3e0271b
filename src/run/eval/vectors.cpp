#include "run/eval/vectors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/core/error.h"
#include "base/core/text.h"
#include "run/eval/passages.h"

namespace weigh {
namespace {

constexpr std::size_t kNeighbours = 10;
constexpr std::size_t kDocumentsPerQuery = 8;
constexpr std::size_t kLeastPassages = 4 * kDocumentsPerQuery;

using Vector = std::vector<float>;

// As llama-server joins them.
Window pair_of(Engine& engine, const Metadata& keys, std::string_view query, std::string_view document) {
  const std::string prompt = keys.text_or("tokenizer.chat_template.rerank", "");
  if (!prompt.empty())
    return engine.tokenize(replace_all(replace_all(prompt, "{query}", query), "{document}", document),
                           /*parses_special=*/true);
  Window tokens = engine.tokenize(query, /*parses_special=*/false);
  const Window second = engine.tokenize(document, /*parses_special=*/false);
  if (keys.count_or("tokenizer.ggml.add_sep_token", 0) != 0 && !tokens.empty())
    tokens.push_back(tokens.back());
  tokens.insert(tokens.end(), second.begin() + (engine.bos() && !second.empty() ? 1 : 0), second.end());
  return tokens;
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void normalise(Vector& vector) {
  const auto length = static_cast<float>(std::sqrt(dot(vector, vector)));
  for (float& value : vector) value = length > 0 ? value / length : 0;
}

Estimate mean_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double margin = 1.96 * std::sqrt(squares / (count - 1) / count);
  return {mean, mean - margin, std::min(mean + margin, 1.0)};
}

std::vector<std::size_t> neighbours_of(std::span<const Vector> vectors, std::size_t own) {
  std::vector<std::pair<double, std::size_t>> others;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (i != own) others.emplace_back(-dot(vectors[own], vectors[i]), i);
  }
  std::ranges::partial_sort(others, others.begin() + kNeighbours);
  std::vector<std::size_t> nearest;
  for (const auto& [distance, index] : std::span(others).first(kNeighbours)) nearest.push_back(index);
  return nearest;
}

double shared_neighbours(std::span<const Vector> a, std::span<const Vector> b, std::size_t own) {
  const std::vector<std::size_t> wanted = neighbours_of(a, own);
  const auto shared = std::ranges::count_if(
      neighbours_of(b, own), [&](std::size_t index) { return std::ranges::count(wanted, index) > 0; });
  return static_cast<double>(shared) / kNeighbours;
}

// The share of pairs of documents that both put in the same order.
double shared_order(std::span<const Vector> a, std::span<const Vector> b) {
  double same = 0;
  double pairs = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t k = 0; k < i; ++k, ++pairs)
      same += (a[i][0] <=> a[k][0]) == (b[i][0] <=> b[k][0]) ? 1 : 0;
  }
  return same / pairs;
}

std::ptrdiff_t label_of(const Vector& scores) { return std::ranges::max_element(scores) - scores.begin(); }

Likeness likeness_of(ModelUse use, std::span<const Vector> baseline, std::span<const Vector> candidate) {
  std::vector<double> cosines;
  std::vector<double> agreements;
  for (std::size_t i = 0; i < baseline.size(); ++i) {
    if (use == ModelUse::kEmbed) {
      cosines.push_back(std::min(dot(baseline[i], candidate[i]), 1.0));
      agreements.push_back(shared_neighbours(baseline, candidate, i));
    } else if (use == ModelUse::kClassify) {
      agreements.push_back(label_of(baseline[i]) == label_of(candidate[i]) ? 1 : 0);
    } else if (i % kDocumentsPerQuery == 0) {
      agreements.push_back(
          shared_order(baseline.subspan(i, kDocumentsPerQuery), candidate.subspan(i, kDocumentsPerQuery)));
    }
  }
  Likeness likeness{.use = use, .passages = baseline.size(), .agreement = mean_of(agreements)};
  if (cosines.empty()) return likeness;
  likeness.cosine = mean_of(cosines);
  likeness.least_cosine = std::ranges::min(cosines);
  return likeness;
}

}  // namespace

std::string_view agreement_name(ModelUse use) {
  return use == ModelUse::kEmbed ? "neighbours" : use == ModelUse::kRank ? "rankings" : "labels";
}

VectorScorer::VectorScorer(ModelUse use, std::span<const Corpus> texts, std::uint64_t tokens, int threads,
                           Monitor monitor)
    : use_(use), passages_(passages_of(texts, tokens)), threads_(threads), monitor_(std::move(monitor)) {
  if (passages_.size() < kLeastPassages)
    fail_usage(
        "the texts give {} passages, and this model is measured on {} or more. Give 8 kB of text or "
        "more, and --tokens 4k or more.",
        passages_.size(), kLeastPassages);
  if (use == ModelUse::kRank) passages_.resize(passages_.size() / kDocumentsPerQuery * kDocumentsPerQuery);
}

VectorScorer::Vectors VectorScorer::run(const Reference& model) const {
  const Runnable& runnable = model.runnable;
  const std::uint64_t context = std::clamp<std::uint64_t>(runnable.architecture.context, 2, kUsualWindow);
  monitor_.announce(Stage::kScoring, "running " + runnable.label);
  Engine engine(monitor_, threads_);
  engine.load(runnable, engine::Purpose::kEmbed, context);
  Vectors vectors;
  for (const std::string& passage : passages_) {
    const std::string& sought = passages_[vectors.size() / kDocumentsPerQuery * kDocumentsPerQuery];
    Window tokens = use_ == ModelUse::kRank
                        ? pair_of(engine, model.gguf.model.checkpoint.metadata, query_for(sought), passage)
                        : engine.tokenize(passage, /*parses_special=*/false);
    // The last token may be the one that is pooled.
    if (tokens.size() > context)
      tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(context) - 1, tokens.end() - 1);
    Vector& vector = vectors.emplace_back(engine.embed(tokens));
    if (vector.empty() || !std::isfinite(dot(vector, vector)))
      fail("{} gives NaN or infinity. Check it with `weigh check --data`.", runnable.label);
    if (use_ == ModelUse::kEmbed) normalise(vector);
    monitor_.advance(Stage::kScoring, vectors.size(), passages_.size());
  }
  return vectors;
}

void VectorScorer::run_baseline(const Reference& baseline) {
  if (baseline_.empty()) baseline_ = run(baseline);
}

void VectorScorer::assess(const Reference& candidate, const Thresholds& thresholds,
                          Assessment& assessment) const {
  if (candidate.runnable.use != use_)
    return assessment.failures.push_back(
        fmt::format("it gives no {}, as the baseline does", use_ == ModelUse::kEmbed ? "vectors" : "scores"));
  const Vectors vectors = run(candidate);
  if (vectors.front().size() != baseline_.front().size())
    return assessment.failures.push_back(fmt::format("it gives {} values for a text, not {}",
                                                     vectors.front().size(), baseline_.front().size()));
  const Likeness& likeness = assessment.likeness.emplace(likeness_of(use_, baseline_, vectors));
  const auto judge = [&](double value, double least, std::string failure) {
    assessment.strain = std::max(assessment.strain, (1 - value) / std::max(1 - least, 1e-12));
    if (value < least) assessment.failures.push_back(std::move(failure));
  };
  if (likeness.cosine)
    judge(likeness.cosine->mean, thresholds.min_cosine,
          fmt::format("the mean cosine {:.4f} is under {:g}", likeness.cosine->mean, thresholds.min_cosine));
  judge(likeness.agreement.mean, thresholds.min_likeness,
        fmt::format("agreement of {} {:.1f}% is under {:g}%", agreement_name(use_),
                    100 * likeness.agreement.mean, 100 * thresholds.min_likeness));
}

}  // namespace weigh
