#include "run/eval/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/monitor.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "plan/fit/quants.h"
#include "plan/recipe/usage.h"
#include "read/formats/checkpoint.h"
#include "read/source/source.h"
#include "read/source/weights.h"
#include "read/tokenizer/stops.h"
#include "run/compare/accounting.h"
#include "run/compare/diff_settings.h"
#include "run/eval/answers.h"
#include "run/eval/chat_api.h"
#include "run/eval/checks.h"
#include "run/eval/scorer.h"
#include "run/eval/statistics.h"
#include "run/eval/verdict.h"
#include "run/runner/engine.h"
#include "run/runner/reference.h"
#include "run/runner/texts.h"
#include "write/convert/run_options.h"

namespace weigh {
namespace {

void check_request(const MeasureRequest& request) {
  const Thresholds& limits = request.thresholds;
  const auto is_share = [](std::optional<double> share) { return !share || (*share >= 0 && *share <= 1); };
  if (!(limits.max_divergence >= 0) || !std::isfinite(limits.max_divergence))
    fail_usage("--max-kld must be zero or more. Try 0.05.");
  if (!is_share(limits.min_agreement) || !is_share(limits.max_check_drop))
    fail_usage("--min-top1 and --max-check-drop are shares from 0 to 1. Write 0.9 or 90%.");
  if (!is_share(limits.min_cosine) || !is_share(limits.min_likeness))
    fail_usage("--min-cosine and --min-agreement are shares from 0 to 1. Write 0.99 or 99%.");
  if (request.checks.empty() && (limits.max_check_drop || request.repeats > 1))
    fail_usage("--max-check-drop and --repeat are for checks. Add --checks FILE.");
  if (request.scoring.tokens < kShortestWindow || request.scoring.tokens > kMostTokens)
    fail_usage("--tokens must be from {} to {}. Try 16k.", kShortestWindow, format_exact(kMostTokens));
  is_reduced_baseline(request.baseline);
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
  for (const WeightFile& file : source.model.checkpoint.files) *candidate.bytes += file.source->size();
  return candidate;
}

// Converters differ in which optional keys they write, so most absences are only shown.
std::vector<Difference> find_differences(const Source& baseline, const Source& candidate) {
  DiffReport report;
  diff_settings(baseline, candidate, report);
  std::vector<Difference> differences;
  for (SettingDiff& setting : report.chat_templates) {
    const bool is_lost = setting.key == "default" && !setting.b;
    setting.key = setting.key == "default" ? "chat template" : "chat template " + setting.key;
    differences.push_back({setting, is_lost});
  }
  for (const SettingDiff& setting : report.tokenizer) {
    const bool is_role = setting.key.ends_with("_token");
    differences.push_back(
        {setting, setting.key == "eos_token"
                      ? setting.a.has_value()
                      : setting.a && setting.b && (!is_role || setting.key == "bos_token")});
  }
  for (const SettingDiff& setting : report.metadata) {
    if (contains(setting.key, ".rope."))
      differences.push_back({setting, (setting.a && setting.b) || setting.key.ends_with("scaling.factor")});
    if (setting.key == "tokenizer.ggml.pre") differences.push_back({setting, !setting.b});
  }
  return differences;
}

// Both models would then give the same constant, and a wrecked file would pass.
void require_predictions(const Source& source) {
  if (source.model.architecture.is_encoder || use_of(source) != ModelUse::kGenerate)
    fail(
        "{} is an encoder or an embedder, which predicts no next token, so it cannot be measured that way. "
        "Compare its weights with `weigh diff --data`.",
        source.label);
}

// Whatever its scores: a text may never show what is missing.
void add_lacks(const Source& baseline, const Source& candidate, const Monitor& monitor,
               std::vector<std::string>& failures) {
  if (!may_come_from(candidate.model, baseline.model)) return;
  for (const std::string& lack : dropped_weights(baseline.model, candidate.model, monitor))
    failures.push_back("it lacks the baseline's " + lack);
  const Tokenizer tokenizer = read_any_tokenizer(*baseline.files, "", baseline.model);
  const std::set<std::uint32_t> stops =
      llama_cpp_stops(read_any_tokenizer(*candidate.files, "", candidate.model));
  for (const std::uint32_t id : llama_cpp_stops(tokenizer)) {
    if (!stops.contains(id) && id < tokenizer.tokens.size())
      failures.push_back(fmt::format("it does not stop at {}, as the baseline does", tokenizer.tokens[id]));
  }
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

}  // namespace

Judge::Judge(const MeasureRequest& request, RunOptions run, Monitor monitor)
    : request_(request), run_(run), monitor_(std::move(monitor)) {
  check_request(request);
  texts_ = read_texts(request, monitor_);
  exam_ = {.questions = request.checks.empty() ? std::vector<Question>() : read_questions(request.checks),
           .repeats = request.repeats,
           .threads = run_.threads};
  report_.thresholds = request.thresholds;
}

void Judge::require_measurable(const Subject& baseline) {
  if (!baseline.source) return;
  const Source& source = *baseline.source;
  if (const ModelUse use = use_of(source); use != ModelUse::kGenerate) {
    if (!exam_.questions.empty() || !request_.page.empty())
      fail_usage("{} writes no text, which --checks and --html are for. Leave them out.", source.label);
    require_room_to_serve(source, is_reduced_baseline(request_.baseline));
    vector_scorer_.emplace(use, texts_, request_.scoring.tokens, run_.threads, monitor_);
    is_measurable_ = true;
    return;
  }
  require_predictions(source);
  window_length(source.model.architecture, request_.scoring.context);
  require_room_to_run(source, is_reduced_baseline(request_.baseline));
  if (!exam_.questions.empty()) require_room_to_serve(source, is_reduced_baseline(request_.baseline));
  for (const Corpus& text : texts_) require_tokens(source, text, kShortestWindow, "", monitor_);
  is_measurable_ = true;
}

void Judge::set_baseline(const Subject& baseline, bool with_scores) {
  report_.baseline = describe_subject(baseline);
  baseline_address_ = baseline.address;
  if (with_scores || baseline.source) require_engine();
  if (!baseline.source) return;
  const Source& source = *baseline.source;
  const bool is_reduced = is_reduced_baseline(request_.baseline);
  if (!is_measurable_) require_measurable(baseline);
  report_.warnings = source.warnings;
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
  exam_.continues_prompts =
      baseline_->gguf.model.checkpoint.metadata.find("tokenizer.chat_template") == nullptr;
  if (!with_scores || vector_scorer_) return;
  ScoringOptions options = request_.scoring;
  options.threads = run_.threads;
  scorer_.emplace(baseline_->runnable, texts_, options, monitor_, report_.warnings);
  report_.tokens = scorer_->tokens();
  report_.context = scorer_->context();
  if (request_.texts.empty()) return;
  for (const Slice& slice : scorer_->slices())
    monitor_.announce(Stage::kPlanning, describe(report_.texts.emplace_back(slice.use)));
}

void Judge::expect_keys(const Metadata& keys) {
  if (!baseline_) return;
  for (const auto& [key, value] : keys.entries()) baseline_->gguf.model.checkpoint.metadata.set(key, value);
}

void Judge::assess_checks(const Subject& subject, const Runnable* model, Candidate& candidate) {
  if (exam_.questions.empty()) return;
  if (baseline_answers_.empty())
    baseline_answers_ = baseline_ ? answers_of(baseline_->runnable, exam_, monitor_)
                                  : answers_of(baseline_address_, exam_, monitor_);
  assess_answers(
      exam_, baseline_answers_,
      model != nullptr ? answers_of(*model, exam_, monitor_) : answers_of(subject.address, exam_, monitor_),
      request_.thresholds, candidate.assessment);
}

void Judge::assess(const Subject& subject, Candidate& candidate) {
  if (!subject.source) return assess_checks(subject, nullptr, candidate);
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
    std::tie(model.label, model.identity) = std::tie(subject.label, subject.identity);
  candidate.is_weight_error_only = reference.is_decoded && is_quantized(subject.source->model);
  std::vector<std::string>& failures = candidate.assessment.failures;
  if (!subject.source->misnamed_tensor.empty())
    failures.push_back("loaders do not know its tensor " + subject.source->misnamed_tensor);
  if (vector_scorer_) {
    vector_scorer_->assess(reference, request_.thresholds, candidate.assessment);
    return require_unchanged(reference.gguf);
  }
  if (baseline_) candidate.differences = find_differences(baseline_->gguf, reference.gguf);
  if (const auto serious = std::ranges::find(candidate.differences, true, &Difference::is_serious);
      serious != candidate.differences.end())
    failures.push_back(fmt::format("its {} {}", serious->setting.key,
                                   serious->setting.b ? "differs from the baseline's" : "is missing"));
  if (baseline_) add_lacks(baseline_->gguf, reference.gguf, monitor_, failures);
  if (scorer_ && model.architecture.vocabulary != baseline_->runnable.architecture.vocabulary) {
    failures.emplace(failures.begin(),
                     "its vocabulary has another size, so its predictions cannot be compared");
  } else if (scorer_) {
    candidate.scores = scorer_->score(model);
    assess_scores(scorer_->slices(), candidate.scores, request_.thresholds, candidate.assessment);
  }
  assess_checks(subject, &model, candidate);
  // The engine reads the files by itself.
  require_unchanged(reference.gguf);
  if (baseline_) require_unchanged(baseline_->gguf);
}

Candidate& Judge::measure(const Subject& subject) {
  Candidate& candidate = report_.candidates.emplace_back(describe_subject(subject));
  if (scorer_) scorer_->run_baseline();
  if (vector_scorer_ && baseline_) vector_scorer_->run_baseline(*baseline_);
  try {
    assess(subject, candidate);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    candidate.error = error.what();
  }
  return candidate;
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
  report_.was_baseline_cached = scorer_ && !scorer_->has_run_baseline();
  remove_repeats(report_.warnings);
  return std::move(report_);
}

}  // namespace weigh
