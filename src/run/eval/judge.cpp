#include "run/eval/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "base/core/error.h"
#include "base/core/secrets.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "plan/fit/quants.h"
#include "plan/fit/typical_loss.h"
#include "plan/recipe/usage.h"
#include "read/formats/checkpoint.h"
#include "read/source/weights.h"
#include "run/compare/accounting.h"
#include "run/eval/chat_api.h"
#include "run/eval/inspection.h"
#include "run/eval/overlap.h"
#include "run/eval/tasks/long_text.h"
#include "run/eval/verdict.h"

namespace weigh {
namespace {

// In tokens of plain running: the short set of tasks on one model, and the rounding of one output.
constexpr std::uint64_t kShortTasksTokens = 9000;
constexpr std::uint64_t kRoundingTokens = 4096;
constexpr std::string_view kShortTasksNote =
    "A short set of tasks was run, which shows only a large loss. --tasks all runs the full set.";

MeasureRequest checked(MeasureRequest request) {
  const Thresholds& limits = request.thresholds;
  const auto is_share = [](std::optional<double> share) { return !share || (*share >= 0 && *share <= 1); };
  if (!(limits.max_divergence >= 0) || !std::isfinite(limits.max_divergence))
    fail_usage("--max-kld must be zero or more. Try 0.05.");
  if (!is_share(limits.min_agreement) || !is_share(limits.max_check_drop))
    fail_usage("--min-top1 and --max-check-drop are shares from 0 to 1. Write 0.9 or 90%.");
  if (!is_share(limits.min_cosine) || !is_share(limits.min_likeness))
    fail_usage("--min-cosine and --min-agreement are shares from 0 to 1. Write 0.99 or 99%.");
  if (request.checks.empty() && (limits.max_check_drop || (request.repeats > 1 && request.prompts.empty())))
    fail_usage("--max-check-drop and --repeat are for checks. Add --checks FILE.");
  if (request.scoring.tokens < kShortestWindow || request.scoring.tokens > kMostTokens)
    fail_usage("--tokens must be from {} to {}. Try 16k.", kShortestWindow, format_exact(kMostTokens));
  is_reduced_baseline(request.baseline);
  return request;
}

std::vector<Corpus> read_texts(const MeasureRequest& request, const Monitor& monitor) {
  std::vector<Corpus> texts = request.texts.empty() ? evaluation_texts() : std::vector<Corpus>();
  for (const std::string& argument : request.texts) {
    Corpus text = read_corpus(
        argument, request.field, request.scoring.tokens,
        std::clamp(request.scoring.context.value_or(kUsualWindow), kUsualWindow, kMostTokens), monitor);
    if (std::ranges::count(texts, text.name, &Corpus::name) > 0)
      fail_usage("two texts are called '{}'. Name them, as in --text NAME=FILE.", text.name);
    texts.push_back(std::move(text));
  }
  return texts;
}

Candidate describe_subject(const Subject& subject) {
  if (!subject.source) return {api_label(subject.address), api_label(subject.address)};
  const Source& source = *subject.source;
  Candidate candidate{source.label, subject.label.empty() ? short_name(source) : subject.label, 0,
                      stored_weights(source.model).bits_per_weight()};
  candidate.typical_loss = typical_loss(stored_weights(source.model));
  for (const WeightFile& file : source.model.checkpoint.files) *candidate.bytes += file.source->size();
  return candidate;
}

// Both models would then give the same constant, and a wrecked file would pass.
void require_predictions(const Source& source) {
  if (source.model.architecture.is_encoder || use_of(source) != ModelUse::kGenerate)
    fail(
        "{} is an encoder or an embedder, which predicts no next token, so it cannot be measured that way. "
        "Compare its weights with `weigh diff --data`.",
        source.label);
}

void require_faithful(const Source& source, const Reference& baseline, std::vector<std::string>& warnings) {
  const std::string causes = join(read_usage(baseline.gguf.model.checkpoint.metadata).approximations, "; ");
  if (causes.empty()) return;
  if (baseline.is_decoded && !source.allowed.contains(Allowance::kApproximation))
    fail_usage(
        "llama.cpp cannot run {} as the original runs: {}. Measure it with sentence-transformers, or add "
        "--allow approximation.",
        source.label, causes);
  warnings.push_back(
      fmt::format("The baseline differs from the original, and that loss may not be counted: {}.", causes));
}

// Why the short set of tasks is left out of a job that keeps `kept` files. Empty if it is not.
std::string obstacle_to_short_tasks(const Source& source, const RunningJob& job, std::uint64_t kept) {
  if (source.is_streamed) return "the cache has no room for the whole baseline";
  try {
    require_room_to_serve(source, job.is_reduced);
  } catch (const Error&) {
    return "the whole baseline does not fit this machine's memory";
  }
  const TextAmounts text =
      job.calibration ? wanted_amounts(*job.calibration, source.model.architecture) : TextAmounts();
  const std::uint64_t rest = job.scored_models * job.scored_tokens + text.single_pass +
                             job.outputs * (kRoundingTokens + 3 * text.sequence);
  return 2 * (kept + 1) * kShortTasksTokens > rest ? "they would add much to so short a job" : "";
}

}  // namespace

Judge::Judge(MeasureRequest request, RunOptions run, Monitor monitor)
    : request_(checked(std::move(request))),
      run_(run),
      monitor_(std::move(monitor)),
      texts_(read_texts(request_, monitor_)),
      queries_(request_.queries.empty() ? std::vector<SearchQuery>() : read_queries(request_.queries)),
      examination_(request_, run_.threads, monitor_),
      cache_(parse_cache_type(request_.cache_type)) {
  report_.thresholds = request_.thresholds;
  if (const std::uint64_t context = request_.scoring.context.value_or(0); context > kUsualWindow)
    long_context_ = context;
}

void Judge::serve_with(const CacheType& cache, std::uint64_t context) {
  cache_ = cache;
  is_cache_planned_ = true;
  if (context > kUsualWindow) long_context_ = std::max(long_context_, context);
}

void Judge::accept(const KeyEdits& edits, const std::string& pre_tokenizer) {
  std::vector<std::string>& names = request_.accepted_keys;
  for (const std::string& edit : edits.sets) names.emplace_back(trim(edit.substr(0, edit.find('='))));
  names.insert(names.end(), edits.unsets.begin(), edits.unsets.end());
  if (!edits.chat_template.empty()) names.emplace_back("tokenizer.chat_template");
  if (!pre_tokenizer.empty()) names.emplace_back("tokenizer.ggml.pre");
}

void Judge::warn_of_calibration_text(const Corpus& text) {
  report_.warnings.push_back(fmt::format(
      "The text '{}' is used both to calibrate and to judge, so the figures on it are too good. Judge "
      "on another text.",
      text.name));
}

void Judge::join_job(const Source& source, const RunningJob& job, std::uint64_t kept) {
  for (const Corpus& text : texts_) {
    if (job.calibration && text.is_own && overlaps(text, job.calibration->texts))
      warn_of_calibration_text(text);
  }
  if (!request_.tasks.empty() || vector_scorer_) return;
  if (const std::string obstacle = obstacle_to_short_tasks(source, job, kept); !obstacle.empty()) {
    report_.tasks_note = fmt::format("No tasks were run, since {}. --tasks all asks for them.", obstacle);
  } else {
    report_.tasks_note = kShortTasksNote;
    examination_.take_short_tasks();
  }
}

void Judge::require_measurable(const Subject& baseline) {
  if (!baseline.source) return;
  const Source& source = *baseline.source;
  if (const ModelUse use = use_of(source); use != ModelUse::kGenerate) {
    if (asks_questions() || !request_.page.empty() || (!is_cache_planned_ && cache_.name() != "f16"))
      fail_usage(
          "{} writes no text, which --checks, --prompt, --tasks, --kv-type and --html are for. Leave them "
          "out.",
          source.label);
    require_room_to_serve(source, is_reduced_baseline(request_.baseline));
    vector_scorer_.emplace(use, texts_, queries_, request_.scoring.tokens, run_.threads, monitor_);
    cache_ = {};
    long_context_ = 0;
    is_measurable_ = true;
    return;
  }
  require_predictions(source);
  if (!queries_.empty())
    fail_usage("{} writes text, and --queries is for embedders and rerankers. Use --checks.", source.label);
  window_length(source.model.architecture, request_.scoring.context);
  require_room_to_run(source, is_reduced_baseline(request_.baseline));
  if (asks_questions()) require_room_to_serve(source, is_reduced_baseline(request_.baseline));
  for (const Corpus& text : texts_) require_tokens(source, text, kShortestWindow, "", monitor_);
  is_measurable_ = true;
}

void Judge::set_baseline(const Subject& baseline, bool with_scores) {
  report_.baseline = describe_subject(baseline);
  if (with_scores || baseline.source) require_engine();
  if (!baseline.source)
    return examination_.set_baseline({nullptr, baseline.address}, /*has_template=*/true, long_context_);
  const Source& source = *baseline.source;
  const bool is_reduced = is_reduced_baseline(request_.baseline);
  if (!is_measurable_) require_measurable(baseline);
  report_.warnings.insert(report_.warnings.begin(), source.warnings.begin(), source.warnings.end());
  baseline_ = make_reference(source, {is_reduced, "", run_, monitor_}, report_.warnings);
  if (const std::vector<std::string> lacks = dropped_weights(source.model, baseline_->gguf.model, monitor_);
      !lacks.empty())
    fail(
        "the GGUF that weigh makes of {} lacks its {}, so it cannot stand for the original. Measure this "
        "model with transformers.",
        source.label, lacks.front());
  require_faithful(source, *baseline_, report_.warnings);
  const std::string quant = is_reduced ? "Q8_0" : stored_weights(source.model).quant;
  report_.baseline.label += fmt::format(" ({})", quant);
  if (is_reduced || is_quantized(source.model))
    report_.warnings.push_back(
        fmt::format("The baseline is {}, not the 16-bit model, so its own loss is not counted.", quant));
  if (vector_scorer_) return;
  if (const std::uint64_t limit = baseline_->runnable.architecture.context;
      limit > 0 && long_context_ > limit) {
    report_.warnings.push_back(fmt::format("The model takes {} tokens, so it is not measured at {}.",
                                           format_exact(limit), format_exact(long_context_)));
    long_context_ = limit > kUsualWindow ? limit : 0;
  }
  const bool has_template =
      baseline_->gguf.model.checkpoint.metadata.find("tokenizer.chat_template") != nullptr;
  if (!has_template && !report_.tasks_note.empty())
    report_.tasks_note = "No tasks were run, since the model has no chat template.";
  examination_.set_baseline({&baseline_->runnable}, has_template, long_context_);
  if (with_scores) plan_windows(baseline_->runnable);
}

void Judge::plan_windows(const Runnable& baseline) {
  ScoringOptions options = request_.scoring;
  options.threads = run_.threads;
  // Each built-in slice is short, so they keep their usual windows.
  if (request_.texts.empty() && options.context > kUsualWindow) options.context = kUsualWindow;
  note_windows(scorer_.emplace(baseline, texts_, options, monitor_, report_.warnings));
  for (const Slice& slice : scorer_->slices()) {
    if (!request_.texts.empty())
      monitor_.announce(Stage::kPlanning, describe(report_.texts.emplace_back(slice.use)));
  }
  if (long_context_ <= scorer_->context()) return;
  options.context = long_context_;
  options.tokens = std::max(options.tokens / 2, long_context_);
  std::vector<std::string> unshown;
  // The user's own texts, if one of them is long enough.
  for (const Corpus& text : texts_) {
    if (text.is_own && !long_scorer_ && text.bytes() >= long_context_ &&
        long_scorer_.emplace(baseline, std::span(&text, 1), options, monitor_, unshown).context() <
            long_context_)
      long_scorer_.reset();
  }
  if (long_scorer_) return;
  if (!request_.texts.empty())
    report_.warnings.push_back(
        fmt::format("No text has {} tokens, so built-in text fills the windows of that length.",
                    format_exact(long_context_)));
  const Corpus text = long_corpus(options.tokens);
  long_scorer_.emplace(baseline, std::span(&text, 1), options, monitor_, unshown);
}

void Judge::note_windows(const Scorer& scorer) {
  report_.tokens += scorer.tokens();
  report_.context = std::max(report_.context, scorer.context());
  for (const Slice& slice : scorer.slices())
    report_.windows[slice.windows.front().size()] += slice.windows.size();
}

std::vector<FileFault> Judge::assess_file(const Subject& subject, const Reference& reference,
                                          Candidate& candidate) {
  Assessment& assessment = candidate.assessment;
  candidate.is_weight_error_only = reference.is_decoded && is_quantized(subject.source->model);
  if (scorer_ && reference.runnable.architecture.vocabulary != baseline_->runnable.architecture.vocabulary)
    assessment.fail("its vocabulary has another size, so its predictions cannot be compared", "");
  if (!subject.source->misnamed_tensor.empty())
    assessment.fail("loaders do not know its tensor " + subject.source->misnamed_tensor, "");
  assessment.is_damaged = !assessment.failures.empty();
  if (!baseline_ || reference.runnable.use != baseline_->runnable.use) return {};
  const Metadata& keys = reference.gguf.model.checkpoint.metadata;
  const std::string dataset = keys.text_or("quantize.imatrix.dataset", "");
  for (std::size_t i = 0; i < request_.texts.size() && !dataset.empty(); ++i) {
    if (public_name(split_text_argument(request_.texts[i]).place) == public_name(dataset))
      warn_of_calibration_text(texts_[i]);
  }
  return inspect_file({*baseline_, reference,
                       expected_keys(baseline_->gguf.model.checkpoint.metadata, keys, request_.accepted_keys),
                       run_.threads, monitor_},
                      texts_, examination_.checks(), candidate);
}

void Judge::score(const Runnable& model, Steps steps, Candidate& candidate) {
  if (steps.screens) {
    TextScores scores = scorer_.value().score(model);
    assess_scores(scorer_->slices(), scores, request_.thresholds, candidate.assessment);
    candidate.scores = std::move(scores.slices);
  }
  if (!steps.confirms || !long_scorer_) return;
  assess_positions(long_scorer_->score(model), request_.thresholds, candidate.assessment);
  if (!std::exchange(has_run_long_, true)) note_windows(*long_scorer_);
}

void Judge::assess_predictions(Runnable& model, Candidate& candidate, Steps steps) {
  Assessment& assessment = candidate.assessment;
  const bool was_sound = assessment.failures.empty();
  try {
    score(model, steps, candidate);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput || !is_cache_planned_ || !contains(cache_.name(), "fp8")) throw;
    report_.warnings.emplace_back(
        "This llama.cpp has no fp8 cache for the model, so the cache's loss is not counted.");
    model.cache = cache_ = {};
    score(model, steps, candidate);
  }
  if (!was_sound || !steps.seeks_cause) return;
  blame_cache(model, assessment, [&](const Runnable& plain, Candidate& twin) { score(plain, steps, twin); });
}

void Judge::blame_cache(const Runnable& model, Assessment& assessment,
                        const std::function<void(const Runnable&, Candidate&)>& repeat) {
  if (assessment.failures.empty() || cache_.name() == "f16") return;
  monitor_.announce(Stage::kScoring, "trying whether the cache is the cause");
  Runnable plain = model;
  plain.cache = {};
  Candidate twin;
  repeat(plain, twin);
  if (twin.assessment.quality) assessment.plain_cache_divergence = twin.assessment.quality->divergence.mean;
  assessment.cause =
      twin.assessment.failures.empty()
          ? fmt::format("the {} cache loses too much, and with an f16 cache it keeps the limits",
                        cache_.name())
          : twin.assessment.cause + ", even with an f16 cache";
}

void Judge::assess(const Subject& subject, Candidate& candidate, Steps steps) {
  const auto ask = [&](const Respondent& respondent, Assessment& found) {
    if (steps.screens) examination_.put_checks(respondent, found);
    if (steps.confirms) examination_.put_tasks(respondent, found);
    if (!found.quality && found.rates.empty() && found.tasks.empty() && found.doubts.empty())
      found.doubts.emplace_back("no check expects anything of its answers");
  };
  if (!subject.source) return ask({nullptr, subject.address}, candidate.assessment);
  if (!vector_scorer_) require_predictions(*subject.source);
  Reference reference = make_reference(*subject.source, {.run = run_, .monitor = monitor_}, report_.warnings);
  // What pick decoded is of no further use, and a whole ladder would fill the disk.
  const std::shared_ptr<void> remover(nullptr, [&](void* /*none*/) {
    std::error_code ignored;
    if ((reference.is_decoded && !subject.identity.empty()) ||
        (subject.is_passing && !runs_in_place(*subject.source, /*is_reduced=*/false)))
      std::filesystem::remove(reference.runnable.path, ignored);
  });
  Runnable& model = reference.runnable;
  if (!subject.identity.empty())
    std::tie(model.label, model.identity) = std::tie(candidate.label, subject.identity);
  const std::vector<FileFault> minor =
      steps.screens ? assess_file(subject, reference, candidate) : std::vector<FileFault>();
  model.cache = cache_;
  if (vector_scorer_) {
    vector_scorer_->assess(reference, request_.thresholds, candidate.assessment);
  } else {
    if (scorer_ && model.architecture.vocabulary == baseline_->runnable.architecture.vocabulary)
      assess_predictions(model, candidate, steps);
    const bool was_sound = candidate.assessment.failures.empty();
    ask({&model}, candidate.assessment);
    if (was_sound && steps.seeks_cause)
      blame_cache(model, candidate.assessment,
                  [&](const Runnable& plain, Candidate& twin) { ask({&plain}, twin.assessment); });
  }
  for (const FileFault& fault : minor) candidate.assessment.fail(fault.failure, fault.cause);
  // The engine reads the files by itself.
  require_unchanged(reference.gguf);
  if (baseline_) require_unchanged(baseline_->gguf);
}

Candidate& Judge::take_steps(const Subject& subject, Candidate& candidate, Steps steps) {
  if (scorer_) scorer_->run_baseline();
  if (long_scorer_ && steps.confirms) long_scorer_->run_baseline();
  if (vector_scorer_ && baseline_) vector_scorer_->run_baseline(*baseline_);
  try {
    assess(subject, candidate, steps);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    candidate.error = error.what();
  }
  return candidate;
}

Candidate& Judge::measure(const Subject& subject) {
  return take_steps(subject, report_.candidates.emplace_back(describe_subject(subject)), {});
}

Candidate& Judge::screen(const Subject& subject, bool seeks_cause) {
  return take_steps(subject, report_.candidates.emplace_back(describe_subject(subject)),
                    {.confirms = false, .seeks_cause = seeks_cause});
}

Candidate& Judge::confirm(const Subject& subject, std::size_t index) {
  return take_steps(subject, report_.candidates.at(index), {.screens = false});
}

EvalReport Judge::finish() {
  std::vector<Candidate>& candidates = report_.candidates;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto weight = [&](std::size_t index) { return candidates[index].bytes.value_or(UINT64_MAX); };
    if (candidates[i].passes() && (!report_.chosen || weight(i) < weight(*report_.chosen)))
      report_.chosen = i;
    for (std::size_t k = 0; k < i && !candidates[i].scores.empty(); ++k) {
      if (candidates[k].scores.empty()) continue;
      const Estimate gap = divergence_difference(candidates[k].scores, candidates[i].scores);
      if (gap.low <= 0 && gap.high >= 0) report_.ties.emplace_back(k, i);
    }
  }
  std::map<std::string, int> uses;
  for (const Candidate& candidate : candidates) ++uses[candidate.label];
  for (Candidate& candidate : candidates)
    candidate.label = uses[candidate.label] > 1 ? candidate.source : candidate.label;
  report_.was_baseline_cached =
      scorer_ && !scorer_->has_run_baseline() && !(long_scorer_ && long_scorer_->has_run_baseline());
  report_.cache_type = cache_.name();
  const auto has_no_tasks = [](const Candidate& candidate) { return candidate.assessment.tasks.empty(); };
  if (report_.tasks_note == kShortTasksNote && std::ranges::all_of(candidates, has_no_tasks))
    report_.tasks_note = "No tasks were run, since no quant came that far.";
  remove_repeats(report_.warnings);
  return std::move(report_);
}

}  // namespace weigh
