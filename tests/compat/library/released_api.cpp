// A user's program, written against the first release. If it needs a change, so do theirs.
// released_api PART runs in the folder and environment that test_library.py prepares.
#include <weigh/weigh.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace {

namespace fs = std::filesystem;
using Count = std::uint64_t;
using Text = std::string;
using Texts = std::vector<Text>;
using weigh::ErrorKind;

constexpr Count kParameters = 67904;  // of "tiny"
constexpr Count kTensors = 20;
constexpr Count kMiB = 1 << 20;
constexpr const char* kGguf = "tiny-gguf/tiny-Q4_0.gguf";

void expect(bool holds, const char* condition, int line) {
  if (!holds) throw std::logic_error("line " + std::to_string(line) + ": " + condition);
}

// A comparison alone would let a field become another type that converts.
template <typename Type, typename... Fields>
void typed(const Fields&... /*fields*/) {
  static_assert((std::is_same_v<Type, Fields> && ...), "a field has another type than in the release");
}

bool has(const Text& text, const char* part) { return text.find(part) != Text::npos; }

template <typename Report>
bool prints(const Report& report, const Text& field) {
  typed<Texts>(report.warnings);
  const Text json = weigh::to_json(report);
  return has(json, "\"schema\"") && has(json, ('"' + field + '"').c_str());
}

std::optional<ErrorKind> failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const weigh::Error& error) {
    static_assert(std::is_base_of_v<std::runtime_error, weigh::Error>);
    return error.kind();
  }
  return std::nullopt;
}

// Hands out each kind of callback, and notes what it is told.
struct Listener {
  Texts stages;
  double share = 0;
  weigh::Progress written;
  double share_read = 0;
  Count bytes_read = 0;
  std::atomic<bool> cancel = false;

  weigh::Monitor monitor() {
    return {.on_stage = [this](const Text& stage) { stages.push_back(stage); },
            .on_share = [this](double done) { share = done; },
            .cancel = &cancel};
  }
  weigh::RunOptions run() {
    return {.threads = 1,
            .memory_bytes = 64 * kMiB,
            .on_progress = [this](const weigh::Progress& progress) { written = progress; },
            .cancel = &cancel};
  }
  weigh::OnProgress on_read() {
    return [this](double done, Count bytes) {
      share_read = done;
      bytes_read = bytes;
    };
  }

  bool followed_stages() const { return !stages.empty() && !stages.front().empty() && share > 0; }
  bool followed_writing() const { return written.share() == 1 && written.read_bytes > 0; }
  bool followed_reading() const { return share_read > 0.99 && share_read <= 1 && bytes_read > 0; }
};

weigh::SettingRequest card() {
  return {.gpu = "rtx4090",
          .vram_bytes = std::nullopt,
          .gpus = 1,
          .ram_bytes = 0,
          .context_tokens = 128,
          .sequences = 2,
          .runtime = "llama.cpp",
          .cache_type = "f16",
          .micro_batch = 64,
          .has_flash_attention = true,
          .utilization = 0.9};
}

weigh::CalibrationRequest calibration() {
  return {.text = "text.txt", .effort = "fast", .memory_bytes = 64 * kMiB, .baseline = "original"};
}

weigh::MeasureRequest measure() {
  return {.texts = {"own=text.txt"},
          .scoring = {.tokens = 256, .context = 64, .is_exact = false, .threads = 1},
          .checks = "",
          .repeats = 1,
          .thresholds = {.max_divergence = 9, .min_agreement = 0.01, .max_check_drop = std::nullopt},
          .baseline = "original",
          .page = ""};
}

void use_units() {
  EXPECT(weigh::format_exact(1234567) == "1,234,567");
  EXPECT(weigh::format_count(8190735360) == "8.19B");
  EXPECT(weigh::format_bytes(16381470720) == "16.4 GB");
  EXPECT(weigh::format_binary_bytes(16381470720) == "15.3 GiB");
  EXPECT(weigh::format_duration(200) == "3 min 20 s");
  EXPECT(weigh::parse_count("27B") == 27'000'000'000);
  EXPECT(weigh::parse_tokens("32k") == 32768);
  EXPECT(weigh::parse_size("512MiB") == 512 * kMiB);
  EXPECT(weigh::parse_memory("24") == 24 * kMiB * 1024);
  EXPECT(weigh::parse_share("50%") == 0.5);
}

void use_errors() {
  const std::atomic<bool> cancel = true;
  EXPECT(failure_of([] { weigh::fail("{}", 1); }) == ErrorKind::kInput);
  EXPECT(failure_of([] { weigh::fail_usage("{}", 1); }) == ErrorKind::kUsage);
  EXPECT(failure_of([&] { weigh::throw_if_cancelled(&cancel); }) == ErrorKind::kCancelled);
  EXPECT(failure_of([] { weigh::inspect({{"./absent"}}); }) == ErrorKind::kInput);
  EXPECT(failure_of([] { weigh::quantize({{"tiny"}, {"Q9"}}); }) == ErrorKind::kUsage);
  EXPECT(failure_of([] {
           weigh::quantize({.source = {"tiny"}, .size = {.setting = {.vram_bytes = 100 * kMiB}}});
         }) == ErrorKind::kAnswerIsNo);
  EXPECT(Text(weigh::Error(ErrorKind::kInput, "why").what()) == "why");
}

void use_lists() {
  const weigh::VersionReport version = weigh::describe_version();
  typed<Text>(version.version, version.simd, version.engine, version.engine_build);
  EXPECT(has(version.version, ".") && !version.simd.empty() && has(version.engine_build, "pinned"));

  static_assert(std::is_default_constructible_v<weigh::GpusRequest>);
  const weigh::GpusReport gpus;
  const weigh::Device& device = gpus.devices.at(0);
  typed<Count>(device.memory_bytes, device.count, device.usable_bytes());
  typed<double>(device.bandwidth);
  typed<bool>(device.has_fp8);
  EXPECT(!device.name.empty() && device.kind != weigh::MemoryKind::kSystem && prints(gpus, "gpus"));

  const weigh::ProfilesReport profiles = weigh::list_profiles(weigh::ProfilesRequest{});
  const weigh::CountedProfile& counted = profiles.profiles.at(0);
  const weigh::Profile& profile = counted.profile;
  typed<std::string_view>(profile.name, profile.repository, profile.checked, profile.figures);
  EXPECT(counted.parameters.total > 0 && prints(profiles, "profiles"));

  weigh::inspect({{"acme/tiny"}});
  const weigh::CacheReport cache = weigh::manage_cache({.cleared = {"headers"}});
  const weigh::ShelfUsage& usage = cache.shelves.at(0);
  typed<Count>(usage.files, usage.bytes);
  typed<std::string_view>(usage.shelf.name, usage.shelf.folder, usage.shelf.holds);
  EXPECT(usage.shelf.name == "headers" && usage.files > 0 && usage.bytes > 0 && usage.is_cleared);
  EXPECT(cache.folder.ends_with("cache") && prints(cache, "kinds"));
}

void read_source(const weigh::Source& source) {
  typed<Text>(source.label, source.revision, source.folder);
  typed<Texts>(source.warnings);
  EXPECT(source.label == "acme/tiny" && source.revision.size() == 40 && !source.is_picked);
  EXPECT(source.files->name() == "acme/tiny" && weigh::short_name(source) == "tiny");
  const weigh::Model& model = source.model;
  EXPECT(model.checkpoint.format == weigh::Format::kSafetensors && model.checkpoint.files.size() == 1);
  EXPECT(model.checkpoint.tensors.size() == kTensors && model.weights.size() == kTensors);
  EXPECT(model.architecture.name == "llama" && model.architecture.hidden == 64);
  EXPECT(model.architecture.layers.size() == 2 && model.architecture.layers[0].kv_heads > 0);
}

void read_census(const weigh::Census& census) {
  const weigh::ParameterCounts& counts = census.parameters;
  typed<Count>(counts.total, counts.backbone, counts.active, counts.vision, counts.audio, counts.mtp);
  typed<std::vector<weigh::NamedTally>>(census.groups, census.types, census.not_parameters);
  typed<Texts>(census.warnings);
  EXPECT(counts.total == kParameters && counts.active == kParameters && census.bytes == 2 * kParameters);
  const weigh::NamedTally& type = census.types.at(0);
  typed<Count>(census.bytes, type.tally.parameters, type.tally.bytes, type.tally.tensors);
  EXPECT(type.name == "BF16" && type.tally.tensors == kTensors);
  const weigh::LayerCensus& layer = census.layers.at(1);
  EXPECT(layer.stack == "model.layers" && layer.index == 1 && layer.mixer == weigh::Mixer::kFull);
  EXPECT(layer.total.parameters > 0 && !layer.groups.empty());
}

void use_inspect() {
  const weigh::InspectReport report = weigh::inspect({.source = {.name = "acme/tiny", .revision = "main"},
                                                      .with_tensors = true,
                                                      .with_layers = true,
                                                      .with_formula = true,
                                                      .with_metadata = true,
                                                      .layer = 1});
  read_source(report.source);
  read_source(weigh::open_source(report.request.source));
  read_census(report.census);
  typed<Count>(report.header_bytes, report.transfer.requests, report.transfer.bytes);
  EXPECT(report.header_bytes > 0 && report.transfer.requests > 0 && prints(report, "metadata"));

  const weigh::FormulaCheck& formula = report.formula;
  typed<Count>(formula.formula_parameters, formula.header_parameters, formula.unused_parameters,
               formula.difference_count, formula.groups.at(0).formula, formula.groups.at(0).headers);
  typed<std::vector<weigh::TensorDifference>>(formula.differences);
  EXPECT(formula.status == weigh::FormulaStatus::kAgrees && formula.reason.empty());

  const weigh::NameClaim claim = weigh::inspect({{"altered-8B"}}).name_claims.at(0);
  EXPECT(claim.text == "8B" && !claim.is_active && claim.claimed > claim.counted && !claim.agrees);
}

void use_tensor() {
  Listener listener;
  const weigh::TensorReport report =
      weigh::read_tensor({.source = {"tiny"}, .name = "model.norm.weight", .monitor = listener.monitor()});
  typed<std::vector<std::byte>>(report.bytes);
  typed<Texts>(report.warnings);
  EXPECT(report.shape == weigh::Shape{64} && report.type == weigh::DType::kF32);
  EXPECT(report.bytes.size() == 64 * sizeof(float) && listener.share == 1);
  float first = 0;
  std::memcpy(&first, report.bytes.data(), sizeof first);
  EXPECT(first > 0.9F && first < 1.1F);

  const std::atomic<bool> cancel = true;
  EXPECT(failure_of([&] {
           weigh::read_tensor({{"tiny", "", {}}, "model.norm.weight", {nullptr, nullptr, &cancel}});
         }) == ErrorKind::kCancelled);
}

void use_check() {
  using weigh::Outcome;
  Listener listener;
  const weigh::CheckReport report = weigh::check(
      {.source = {"tiny"}, .with_data = true, .against = "acme/tiny", .on_progress = listener.on_read()});
  EXPECT(listener.followed_reading());
  const weigh::Check& first = report.checks.at(0);
  typed<Text>(report.source, report.revision, first.name, first.finding.summary);
  typed<Texts>(first.finding.details);
  EXPECT(first.finding.outcome == Outcome::kPass && weigh::outcome_name(Outcome::kPass) == "pass");
  EXPECT(report.count(Outcome::kPass) + report.count(Outcome::kWarn) + report.count(Outcome::kSkip) ==
         report.checks.size());
  EXPECT(prints(report, "checks") && weigh::check({{"text.txt"}}).count(Outcome::kFail) == 1);
}

void use_diff() {
  Listener listener;
  const weigh::DiffReport report = weigh::diff(
      {.a = {"tiny"}, .b = {kGguf}, .with_data = true, .lists_all = true, .on_progress = listener.on_read()});
  EXPECT(listener.followed_reading());
  EXPECT(report.differs() && report.request.lists_all && prints(report, "identical"));
  typed<Text>(report.a.source, report.a.revision);
  typed<Count>(report.a.parameters, report.a.bytes);
  EXPECT(report.b.format == weigh::Format::kGguf && report.b.parameters == kParameters);

  const auto tensor = std::ranges::find(report.tensors, "blk.0.ffn_up.weight", &weigh::TensorDiff::name);
  EXPECT(tensor != report.tensors.end() && tensor->not_compared.empty());
  const weigh::TensorSide& side = tensor->b.value();
  EXPECT(side.name == tensor->name && side.type == "Q4_0" && side.shape == weigh::Shape{64, 64});
  const weigh::ValueError& error = tensor->error.value();
  typed<Count>(side.bytes, error.changed);
  typed<double>(error.max_abs, error.rms, error.relative);
  EXPECT(side.bytes < tensor->a.value().bytes && error.relative > 0 && tensor->changes().at(0) == "type");

  const weigh::DiffReport settings = weigh::diff({{"tiny"}, {"templated"}});
  typed<std::vector<weigh::SettingDiff>>(settings.metadata, settings.tokenizer, settings.chat_templates);
  const weigh::SettingDiff& setting = settings.chat_templates.at(0);
  EXPECT(setting.key == "default" && !setting.a && setting.b);
}

void read_option(const weigh::FitOption& option) {
  const weigh::QuantWeights& weights = option.weights;
  typed<Text>(weights.quant, weights.path, weights.obstacle);
  typed<bool>(weights.is_stored, weights.is_written, weights.is_common, weights.is_runnable);
  typed<Count>(weights.bytes, weights.values, weights.lookup_bytes, weights.idle_bytes);
  typed<std::vector<Count>>(weights.layer_bytes, weights.expert_bytes, option.overhead.layer_bytes);
  typed<std::vector<weigh::NamedTally>>(weights.types);
  EXPECT(weights.bits_per_weight() >= 4 && weights.bits_per_weight() < 9);

  const weigh::Overhead& overhead = option.overhead;
  typed<Count>(overhead.driver_bytes, overhead.gpu_buffer_bytes, option.host_bytes, option.host_cache_bytes);
  EXPECT(overhead.total_bytes() ==
         overhead.kv_bytes + overhead.state_bytes + overhead.buffer_bytes + overhead.reserve_bytes());
  EXPECT(option.total_bytes() == weights.bytes + overhead.total_bytes() && option.device_bytes() > 0);
  typed<std::optional<Count>>(option.max_context, option.max_requests);
  typed<std::optional<weigh::Offload>>(option.offload);
  typed<Count>(weigh::Offload().gpu_layers, weigh::Offload().cpu_expert_layers);
  EXPECT(option.fits() && option.verdict == weigh::Verdict::kYes && option.speed_bound > 0.0);
}

void read_setting(const weigh::Setting& setting) {
  const weigh::Workload& work = setting.workload;
  EXPECT(work.context_tokens == 128 && work.sequences == 2 && work.runtime == weigh::Runtime::kLlamaCpp);
  EXPECT(work.cache.name() == "f16" && work.micro_batch == 64 && work.has_flash_attention);
  EXPECT(work.utilization == 0.9 && setting.ram_bytes == 0 && setting.usable_bytes() > 0);
  EXPECT(has(setting.device.name, "4090"));
}

void use_fit() {
  const weigh::FitReport report = weigh::fit({.source = {"qwen3-8b"},
                                              .parameters = std::nullopt,
                                              .rivals = {"tiny"},
                                              .setting = card(),
                                              .lists_all = true,
                                              .explains = true});
  EXPECT(report.models.size() == 2 && report.largest == 0U && !report.nothing_fits());
  EXPECT(report.request.explains && prints(report, "models"));
  const weigh::ModelFit& model = report.models[0];
  typed<Text>(model.source, model.revision, model.recommended, model.reason, model.explained);
  typed<Texts>(model.commands, model.remedies, model.assumptions);
  typed<bool>(model.weights_only, model.is_estimate);
  typed<Text>(model.terms.at(0).name, model.terms.at(0).formula);
  typed<Count>(model.parameters, model.terms.at(0).bytes);
  EXPECT(model.parameters == 8190735360 && model.recommended == "Q8_0" && !model.nothing_fits());
  EXPECT(model.options.size() > 10 && model.best_from_4_to_8_bits() != nullptr);
  read_option(*model.best_from_4_to_8_bits());
  read_setting(model.setting.value());

  Texts warnings;
  read_setting(weigh::resolve_setting(card(), weigh::open_source({"tiny"}).model.architecture, warnings));
  EXPECT(weigh::fit({.parameters = 27'000'000'000, .setting = {.vram_bytes = 1024 * kMiB}}).nothing_fits());
}

void use_view() {
  const weigh::ViewReport report = weigh::view(
      {.sources = {"acme/tiny"}, .revision = "main", .network = {}, .output = "a.html", .overwrite = false});
  const weigh::ViewedModel& model = report.models.at(0);
  typed<Text>(report.date, report.output, model.name, model.fit_obstacle);
  typed<std::vector<weigh::ModelFit>>(model.fits);
  EXPECT(model.contents.census.parameters.total == kParameters && prints(report, "models"));

  const Text page = weigh::models_page(weigh::to_json(report));
  weigh::require_place_for_page(report.output, /*overwrite=*/false);
  weigh::write_page(report.output, page, /*overwrite=*/false);
  EXPECT(has(page, "acme/tiny") && fs::file_size("a.html") == page.size());
  EXPECT(failure_of([] { weigh::require_place_for_page("text.txt", false); }));
}

void use_quantize() {
  Listener listener;
  weigh::QuantizeRequest request{.source = {"acme/tiny"},
                                 .targets = {"Q8_0"},
                                 .output = "made.gguf",
                                 .overwrite = true,
                                 .dry_run = false,
                                 .with_modelfile = true,
                                 .imatrix = "",
                                 .tensor_types = {"ffn_up=Q4_0"},
                                 .split_bytes = 0,
                                 .adapter = "",
                                 .pre_tokenizer = "gpt-2",
                                 .keeps_source = false,
                                 .on_download = nullptr,
                                 .run = listener.run(),
                                 .calibration = calibration(),
                                 .size = {.bytes = std::nullopt, .bits = std::nullopt, .setting = {}},
                                 .recipe = "",
                                 .recipe_output = "recipe.json",
                                 .monitor = listener.monitor(),
                                 .states_cost = true,
                                 .group = 0,
                                 .float_type = "",
                                 .original = "",
                                 .part = std::nullopt};
  const weigh::QuantizeReport report = weigh::quantize(request);
  EXPECT(listener.followed_stages());
  EXPECT(listener.followed_writing());
  typed<Count>(listener.written.done_values, listener.written.total_values, report.calibration_tokens);
  typed<Text>(report.source, report.revision);
  typed<double>(report.resumed_share, report.seconds);
  EXPECT(!report.dry_run && report.calibration_tokens > 0 && report.transfer.bytes > 0 && !report.part);
  EXPECT(report.keys.count_or("llama.block_count", 0) == 2 && prints(report, "outputs"));

  const weigh::QuantizeOutput& output = report.outputs.at(0);
  EXPECT(output.target == "Q8_0" && output.path() == "made.gguf" && output.folder.empty());
  EXPECT(output.bits_per_weight > 4 && fs::exists(output.modelfile) && fs::exists("recipe.json"));
  const weigh::QuantizeFile& file = output.files.at(0);
  EXPECT(file.bytes == fs::file_size(file.path) && file.tensors.size() == kTensors);
  const weigh::StoredTensor& tensor = file.tensors[0];
  typed<Count>(file.bytes, tensor.offset, tensor.bytes);
  EXPECT(!tensor.name.empty() && !tensor.shape.empty() && tensor.type != weigh::DType::kUnknown);
  EXPECT(weigh::tally_types(output.files).at(1).name == "Q4_0");

  const weigh::QuantizeReport folder = weigh::quantize({.source = {"altered-8B"},
                                                        .targets = {"mlx-4bit"},
                                                        .output = "folder",
                                                        .group = 32,
                                                        .float_type = "f16",
                                                        .part = weigh::Part{.number = 1, .count = 1}});
  EXPECT(folder.outputs.at(0).folder == "folder" && folder.part.value().count == 1);
  const weigh::DroppedTensor& dropped = folder.dropped.at(0);
  EXPECT(has(dropped.name, "inv_freq") && !dropped.reason.empty());

  request = {.source = {"large"}, .targets = {"Q8_0"}, .run = listener.run()};
  EXPECT(!request.size.is_given() && !request.size.names_device());
  listener.cancel = true;
  EXPECT(failure_of([&] { weigh::quantize(request); }) == ErrorKind::kCancelled);
}

// Each callback alone, so that none stands in for another.
void use_download() {
  Listener listener;
  weigh::quantize({.source = {"acme/tiny"},
                   .targets = {"Q8_0"},
                   .keeps_source = true,
                   .on_download = listener.on_read()});
  EXPECT(listener.followed_reading());
  weigh::quantize({.source = {"tiny"}, .targets = {"mlx-4bit"}, .run = listener.run()});
  EXPECT(listener.followed_writing());
}

// The Hub limits the rate for this repository, and the hooks give up once they hear of it.
void use_network() {
  const Text name = "acme/busy";
  std::atomic<bool> has_heard = false;
  const weigh::NetworkHooks hooks{.on_wait = [&](const Text& notice) { has_heard = !notice.empty(); },
                                  .cancelled = [&] { return has_heard.load(); }};
  const weigh::SourceRequest source{.name = name, .revision = "", .network = hooks};
  const auto gives_up = [&](const std::function<void()>& work) {
    has_heard = false;
    return failure_of(work) == ErrorKind::kCancelled && has_heard;
  };
  EXPECT(gives_up([&] { weigh::inspect({source}); }));
  EXPECT(gives_up([&] { weigh::check({source}); }));
  EXPECT(gives_up([&] { weigh::diff({source, {"tiny"}}); }));
  EXPECT(gives_up([&] { weigh::fit({.source = source, .setting = card()}); }));
  EXPECT(gives_up([&] { weigh::view({.sources = {name}, .network = hooks}); }));
  EXPECT(gives_up([&] { weigh::read_tensor({source, "model.norm.weight"}); }));
  EXPECT(gives_up([&] { weigh::quantize({source, {"Q8_0"}}); }));
  EXPECT(gives_up([&] { weigh::calibrate({source}); }));
  EXPECT(gives_up([&] { weigh::evaluate({source, {kGguf}}); }));
  EXPECT(gives_up([&] { weigh::pick({source, card()}); }));
}

void use_calibrate() {
  Listener listener;
  const weigh::CalibrateReport report = weigh::calibrate({.source = {"tiny"},
                                                          .calibration = calibration(),
                                                          .output = "imatrix.gguf",
                                                          .overwrite = false,
                                                          .run = listener.run(),
                                                          .monitor = listener.monitor()});
  EXPECT(listener.followed_stages());
  EXPECT(listener.followed_writing());
  typed<Text>(report.source, report.path);
  typed<Count>(report.bytes, report.tokens, report.matrices);
  EXPECT(report.bytes == fs::file_size("imatrix.gguf") && report.tokens > 0 && report.matrices >= 14);
  EXPECT(prints(report, "matrices"));
}

void read_candidate(const weigh::Candidate& candidate) {
  typed<Text>(candidate.source, candidate.label, candidate.error);
  EXPECT(candidate.passes() && candidate.bytes > 0U && candidate.bits_per_weight > 4.0);
  EXPECT(!candidate.is_weight_error_only && !candidate.scores.at(0).clusters().empty());
  const weigh::Assessment& assessment = candidate.assessment;
  const weigh::Quality& quality = assessment.quality.value();
  typed<weigh::Estimate>(quality.divergence, quality.agreement, quality.perplexity_ratio);
  typed<double>(quality.divergence_p99, quality.baseline_perplexity, assessment.strain);
  EXPECT(quality.divergence.low <= quality.divergence.mean &&
         quality.divergence.mean <= quality.divergence.high);
  const weigh::SliceQuality& slice = assessment.slices.at(0);
  EXPECT(slice.name == "own" && slice.passes && slice.quality.tokens == quality.tokens);
}

void use_eval() {
  Listener listener;
  const weigh::EvalReport report = weigh::evaluate({.baseline = {"tiny"},
                                                    .candidates = {kGguf, "templated"},
                                                    .measure = measure(),
                                                    .run = listener.run(),
                                                    .monitor = listener.monitor(),
                                                    .overwrite = false});
  EXPECT(listener.followed_stages());
  EXPECT(listener.followed_writing());
  typed<Count>(report.tokens, report.context);
  typed<std::vector<std::pair<std::size_t, std::size_t>>>(report.ties);
  EXPECT(report.baseline.source == "tiny" && !report.was_baseline_cached && report.chosen == 0U);
  EXPECT(report.thresholds.max_divergence == 9 && report.tokens == 256 && report.context == 64);
  read_candidate(report.candidates.at(0));
  const std::vector<weigh::Difference>& differences = report.candidates.at(1).differences;
  EXPECT(!differences.at(0).setting.key.empty());
  EXPECT(std::ranges::any_of(differences, &weigh::Difference::is_serious));
  EXPECT(prints(report, "candidates") && has(weigh::results_page(weigh::to_json(report)), kGguf));
}

void use_checks() {
  const char* server = std::getenv("CHAT_SERVER");
  EXPECT(server != nullptr);
  const weigh::EvalReport report =
      weigh::evaluate({.baseline = {Text(server) + "/right/v1#a"},
                       .candidates = {Text(server) + "/wrong/v1#b"},
                       .measure = {.checks = "checks.jsonl", .thresholds = {.max_check_drop = 0.1}}});
  const weigh::Assessment& assessment = report.candidates.at(0).assessment;
  EXPECT(!report.chosen && !assessment.failures.empty() && assessment.reworded == 0);
  const weigh::PassRate& rate = assessment.rates.at(1);
  typed<Count>(rate.asked, rate.passed, rate.baseline_passed);
  EXPECT(rate.name == "sums" && !rate.passes && rate.rate() == 0 && rate.baseline_rate() == 1);
  const weigh::ChangedAnswer& changed = assessment.changed.at(0);
  EXPECT(changed.line == 1 && changed.prompt == "2 + 2?" && changed.baseline == "4");
  EXPECT(changed.answer == "5" && !changed.passes);
}

void use_pick() {
  Listener listener;
  const weigh::PickReport report = weigh::pick({.source = {"tiny"},
                                                .setting = card(),
                                                .measure = measure(),
                                                .calibration = calibration(),
                                                .targets = {"Q8_0"},
                                                .preference = "quality",
                                                .output = "picked.gguf",
                                                .overwrite = false,
                                                .run = listener.run(),
                                                .monitor = listener.monitor()});
  EXPECT(listener.followed_stages());
  EXPECT(listener.followed_writing());
  const weigh::EvalReport& measured = report;
  read_candidate(measured.candidates.at(measured.chosen.value()));
  typed<Text>(report.device, report.command, report.reason);
  typed<Count>(report.limit_bytes);
  typed<double>(report.seconds);
  EXPECT(has(report.command, "picked.gguf") && fs::exists("picked.gguf") && prints(report, "command"));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::map<Text, void (*)()> parts = {{"units", use_units},         {"errors", use_errors},
                                              {"lists", use_lists},         {"inspect", use_inspect},
                                              {"tensor", use_tensor},       {"check", use_check},
                                              {"diff", use_diff},           {"fit", use_fit},
                                              {"view", use_view},           {"quantize", use_quantize},
                                              {"download", use_download},   {"network", use_network},
                                              {"calibrate", use_calibrate}, {"eval", use_eval},
                                              {"checks", use_checks},       {"pick", use_pick}};
    EXPECT(argc == 2);
    parts.at(argv[1])();
    std::cout << argv[1] << " holds\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
