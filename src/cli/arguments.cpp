#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/view_command.h"
#include "convert/pipeline.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "report/cache.h"
#include "report/calibrate.h"
#include "report/check.h"
#include "report/diff.h"
#include "report/eval.h"
#include "report/fit.h"
#include "report/inspect.h"
#include "report/pick.h"
#include "report/profiles.h"
#include "report/quantize.h"
#include "report/source.h"
#include "report/tuning.h"
#include "report/view.h"
#include "search/verdict.h"

namespace weigh {
namespace {

// Adds a command that runs the returned request once its options are parsed.
template <typename Request>
std::pair<CLI::App*, Request*> add_command(CLI::App& app, ExitStatus& status, const char* name,
                                           const char* summary) {
  CLI::App* command = app.add_subcommand(name, summary);
  const auto request = std::make_shared<Request>();
  const CLI::Option* json = command->add_flag("--json")->description("Print one JSON object");
  command->callback([request, json, &status] { status = run_command(*request, json->count() > 0); });
  return {command, request.get()};
}

void print_wait(const std::string& notice) { print_note("waiting", notice); }

CLI::Option* add_source(CLI::App& command, SourceRequest& source) {
  source.network.on_wait = print_wait;
  command.add_option("--revision", source.revision, "Branch, tag or commit on the Hub")->type_name("REV");
  return command
      .add_option("SOURCE", source.name,
                  "File, folder, owner/name on the Hub, URL, or a profile such as qwen3-8b")
      ->type_name("");
}

// An option whose value has a unit.
template <typename Number, typename Parsed>
CLI::Option* add_amount(CLI::App& command, const char* names, const char* placeholder, Number& number,
                        Parsed (*parse)(std::string_view), const char* summary) {
  const auto store = [&number, parse](const std::string& text) { number = parse(text); };
  return command.add_option_function<std::string>(names, store, summary)->type_name(placeholder);
}

void add_inspect(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<InspectRequest>(app, status, "inspect", "What is in a model, from its headers alone");
  add_source(*command, request->source)->required();
  command->add_flag("--layers", request->with_layers, "Show each kind of layer; identical ones are folded");
  command->add_option("--layer", request->layer, "Show the weights of one layer, counted from 0")
      ->type_name("N");
  command->add_flag("--formula", request->with_formula,
                    "Show what config.json implies beside the headers, by group");
  command->add_flag("--metadata", request->with_metadata, "Show the file's key-values and the config");
  command->add_flag("--tensors", request->with_tensors, "List every shard and tensor");
}

void add_check(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<CheckRequest>(app, status, "check", "Whether a model is whole and consistent");
  add_source(*command, request->source)->required();
  CLI::Option* data = command->add_flag(
      "--data", request->with_data, "Read the weights too: verify SHA-256, and look for NaN and infinity");
  command
      ->add_option("--against", request->against, "The Hub repository whose hashes a local copy should have")
      ->type_name("REPO")
      ->needs(data);
}

void add_view(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<ViewRequest>(app, status, "view", "Draw models in one HTML page, and open it");
  request->network.on_wait = print_wait;
  command->add_option("SOURCE", request->sources, "Any sources (default: the built-in profiles)")
      ->type_name("");
  command->add_option("--revision", request->revision, "Branch, tag or commit on the Hub")->type_name("REV");
  command->add_option("-o,--output", request->output, "Only write the page, to this file")
      ->type_name("PAGE.html");
  command->add_flag("--force", request->overwrite, "Replace a file that is not such a page");
}

void add_diff(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<DiffRequest>(app, status, "diff", "What differs between two models");
  command->add_option("A", request->a.name, "Any source; owner/name@revision picks a revision")
      ->required()
      ->type_name("");
  command->add_option("B", request->b.name, "The source to compare with it, in any format")
      ->required()
      ->type_name("");
  request->a.network.on_wait = request->b.network.on_wait = print_wait;
  command->add_flag("--data", request->with_data, "Read the weights too, and give each tensor's error");
  command->add_flag("--all", request->lists_all, "List every difference, not just the first few");
}

template <typename Number>
CLI::Option* add_count(CLI::App& command, const char* names, Number& number, int most, const char* summary) {
  return command.add_option(names, number, summary)
      ->check(CLI::Range(1, most).description(""))
      ->type_name("N");
}

void add_setting(CLI::App& command, SettingRequest& setting) {
  CLI::Option* gpu =
      command.add_option("--gpu", setting.gpu, "A device from `weigh gpus`, such as rtx4090 or m3-max-64")
          ->type_name("NAME");
  add_amount(command, "--vram", "SIZE", setting.vram_bytes, parse_memory,
             "Any other card's memory; 24 means 24 GiB")
      ->excludes(gpu);
  add_count(command, "--gpus", setting.gpus, 100'000, "How many such cards");
  add_amount(command, "--ram", "SIZE", setting.ram_bytes, parse_memory,
             "System memory for what the card cannot hold");
  add_amount(command, "-c,--context", "TOKENS", setting.context_tokens, parse_tokens,
             "Tokens in each sequence, such as 32k (default: 8192, or the model's limit if lower)");
  add_count(command, "--sequences", setting.sequences, 1'000'000, "Sequences at once (default: 1)");
  command.add_option("--kv-type", setting.cache_type, "The cache's type: f16 (default), q8_0, q4_0, fp8 ...")
      ->type_name("TYPE");
  command.add_option("--runtime", setting.runtime, "llama.cpp (default), vllm or mlx")->type_name("NAME");
  add_count(command, "--ubatch", setting.micro_batch, 1'000'000, "llama.cpp's micro-batch (default: 512)");
  command
      .add_option("--flash-attn", setting.has_flash_attention, "llama.cpp's flash attention (default: on)")
      ->type_name("on|off");
  command.add_option("--utilization", setting.utilization, "vLLM's share of each card (default: 0.92)")
      ->type_name("SHARE");
}

void add_fit(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<FitRequest>(app, status, "fit", "Which quants fit a card, or this machine");
  add_source(*command, request->source);
  command->add_option("MORE", request->rivals, "More models, to find the largest that fits")->type_name("");
  add_amount(*command, "--params", "COUNT", request->parameters, parse_count,
             "Instead of a model, a size such as 27B");
  add_setting(*command, request->setting);
  command->add_flag("--all", request->lists_all, "Show every quant, not just the common ones");
  command->add_flag("--explain", request->explains, "Show every term as a formula with its numbers");
}

void add_threads(CLI::App& command, RunOptions& run) {
  add_count(command, "--threads", run.threads, 1024, "Threads to work with (default: every core)");
}

void add_baseline(CLI::App& command, std::string& baseline) {
  command
      .add_option("--baseline", baseline,
                  "Q8_0 runs that in place of a 16-bit model too large for this machine")
      ->type_name("Q8_0");
}

void add_calibration(CLI::App& command, CalibrationRequest& calibration, const char* text_names) {
  command
      .add_option_function<std::vector<std::string>>(
          text_names,
          [&calibration](const std::vector<std::string>& words) {
            calibration.text = words.empty() ? "" : words.front();
          },
          "Measure each matrix's inputs on this text, or on the built-in one")
      ->expected(0, 1)
      ->allow_extra_args(false)
      ->type_name("[TEXT]");
  command
      .add_option("--effort", calibration.effort,
                  fmt::format("fast, normal or best (default: {})", calibration.effort))
      ->type_name("NAME");
  add_amount(command, "--calibration-memory", "SIZE", calibration.memory_bytes, parse_size,
             "Memory for the inputs' covariances (default: a quarter of this machine's)");
}

void add_sizing(CLI::App& command, QuantizeRequest& request) {
  add_amount(command, "--size", "SIZE", request.size.bytes, parse_size,
             "Choose each tensor's type for the best quality within this size, such as 4.2GB");
  command
      .add_option("--bits", request.size.bits,
                  "The same within this many bits per weight; --gpu and --vram, within what fits")
      ->type_name("BITS");
  add_setting(command, request.size.setting);
  command.add_option("--save-recipe", request.recipe_output, "Also write each tensor's type to a file")
      ->type_name("FILE");
  command.add_option("--recipe", request.recipe, "Take each tensor's type from such a file")
      ->type_name("FILE");
}

void add_measure(CLI::App& command, MeasureRequest& measure, const char* window_names) {
  Thresholds& limits = measure.thresholds;
  command.add_option("--text", measure.texts, "Your own text in place of the built-in slices; repeatable")
      ->allow_extra_args(false)
      ->type_name("[NAME=]FILE");
  add_amount(command, "--tokens", "N", measure.scoring.tokens, parse_tokens,
             "Tokens to run each model on, over all texts; at least a window of each (default: 16k)");
  add_amount(command, window_names, "TOKENS", measure.scoring.context, parse_tokens,
             "Tokens in each window of the texts (default: 512)");
  command.add_flag("--exact", measure.scoring.is_exact,
                   "Keep the baseline's whole predictions, at 4 bytes for each token of the vocabulary");
  command.add_option("--checks", measure.checks, "Your own prompts and expected answers, as JSON lines")
      ->type_name("FILE");
  add_count(command, "--repeat", measure.repeats, 1000,
            "Sample each check this many times, with fixed seeds (default: once, greedily)");
  command
      .add_option("--max-kld", limits.max_divergence,
                  "The mean KL divergence that passes; a slice may have twice that (default: 0.05)")
      ->type_name("X");
  add_amount(command, "--min-top1", "SHARE", limits.min_agreement, parse_share,
             "The agreement on the top token that passes, such as 90%");
  add_amount(command, "--max-check-drop", "SHARE", limits.max_check_drop, parse_share,
             "How far the checks' pass rate may fall, such as 5%");
  command.add_option("--html", measure.page, "Also draw the results in a page")->type_name("FILE");
  add_baseline(command, measure.baseline);
}

void add_eval(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<EvalRequest>(app, status, "eval", "Measure quants against their original");
  add_source(*command, request->baseline)
      ->required()
      ->description("The baseline: any source, or a server's address ending in /v1");
  command->add_option("CANDIDATE", request->candidates, "What to measure against it, likewise")
      ->required()
      ->type_name("");
  add_measure(*command, request->measure, "-c,--context");
  command->add_flag("--force", request->overwrite, "Let --html replace a file that is not such a page");
  add_threads(*command, request->run);
}

void add_pick(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<PickRequest>(app, status, "pick", "Make the lightest quant that fits and holds");
  add_source(*command, request->source)->required();
  add_setting(*command, request->setting);
  command->add_option("--prefer", request->preference, "size (default), or quality for the best that fits")
      ->type_name("WHAT");
  command->add_option("--to", request->targets, "Choose among these, as in Q4_K_M,Q6_K, and not by size")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("TARGET");
  command->add_option("-o,--output", request->output, "File or folder to write to")->type_name("OUT");
  command->add_flag("--force", request->overwrite, "Replace an existing file");
  add_measure(*command, request->measure, "--window");
  add_calibration(*command, request->calibration, "--calibrate");
  add_threads(*command, request->run);
}

void add_calibrate(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<CalibrateRequest>(app, status, "calibrate", "Measure an importance matrix");
  add_source(*command, request->source)->required();
  add_calibration(*command, request->calibration, "--text,--calibrate");
  command->add_option("-o,--output", request->output, "File to write (default: NAME-imatrix.gguf)")
      ->type_name("FILE");
  command->add_flag("--force", request->overwrite, "Replace an existing file");
  add_baseline(*command, request->calibration.baseline);
  add_threads(*command, request->run);
}

void add_cache(CLI::App& app, ExitStatus& status) {
  const auto [command, request] =
      add_command<CacheRequest>(app, status, "cache", "Show or clear what weigh keeps between runs");
  command->add_option("--clear", request->cleared, "Remove these kinds, or all")
      ->expected(0, -1)
      ->default_str("all")
      ->type_name("[KIND]");
}

void add_quantize(CLI::App& app, ExitStatus& status) {
  const auto [command, request] = add_command<QuantizeRequest>(app, status, "quantize", "Write a quant");
  command->alias("convert");
  add_source(*command, request->source)->required();
  command
      ->add_option("--to", request->targets,
                   "What to write, such as Q4_K_M; several, as in Q4_K_M,Q8_0, share one read")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("TARGET");
  command
      ->add_option("-o,--output", request->output, "File or folder to write to (default: NAME-TARGET.gguf)")
      ->type_name("OUT");
  command->add_flag("--force", request->overwrite, "Replace an existing file");
  command->add_flag(
      "--dry-run", request->dry_run,
      "Print the recipe and the exact size, and write no quant. A size is still calibrated for");
  command->add_option("--imatrix", request->imatrix, "Importance matrix from llama-imatrix")
      ->type_name("FILE");
  command
      ->add_option("--tensor-type", request->tensor_types,
                   "Type for the tensors that match a regular expression; repeatable")
      ->allow_extra_args(false)
      ->type_name("PATTERN=TYPE");
  add_amount(*command, "--split-size", "SIZE", request->split_bytes, parse_size,
             "Write parts of at most this size, such as 48GB");
  command->add_option("--lora", request->adapter, "PEFT adapter to merge on the way")->type_name("ADAPTER");
  command
      ->add_option("--pre-tokenizer", request->pre_tokenizer,
                   "llama.cpp's name for how the tokenizer splits text")
      ->type_name("NAME");
  command->add_flag("--keep-source", request->keeps_source,
                    "Also put the original in the Hugging Face cache");
  command->add_flag("--ollama", request->with_modelfile, "Also write a Modelfile");
  add_amount(*command, "--memory", "SIZE", request->run.memory_bytes, parse_size,
             "Memory for tensor data on its way (default: 192MiB)");
  add_threads(*command, request->run);
  add_calibration(*command, request->calibration, "--calibrate");
  add_baseline(*command, request->calibration.baseline);
  add_sizing(*command, *request);
  add_count(*command, "--group-size", request->group, 1 << 20,
            "Values that share a scale, in a folder target");
  command
      ->add_option("--dtype", request->float_type, "bf16, f16 or f32, for what a folder leaves unquantized")
      ->type_name("TYPE");
  command
      ->add_option("--original", request->original,
                   "The model whose config and tokenizer a folder made from a GGUF takes")
      ->type_name("SOURCE");
}

// `weigh SOURCE` is short for `weigh inspect SOURCE`.
bool implies_inspect(CLI::App& app, const std::string& first) {
  const bool is_command =
      !app.get_subcommands([&](CLI::App* command) { return command->check_name(first); }).empty();
  return !is_command && app.get_option_no_throw(first) == nullptr;
}

ExitStatus parse_and_run(std::vector<std::string> arguments) {
  CLI::App app("Tells what is in a language model and what fits your GPU, and writes that quant.", "weigh");
  app.set_version_flag("--version", "weigh " WEIGH_VERSION);
  app.require_subcommand(1);
  app.footer("`weigh SOURCE` is short for `weigh inspect SOURCE`. Try: weigh fit qwen3-8b --gpu rtx4090");
  ExitStatus status = kDone;
  add_inspect(app, status);
  add_check(app, status);
  add_diff(app, status);
  add_view(app, status);
  add_fit(app, status);
  add_quantize(app, status);
  add_calibrate(app, status);
  add_eval(app, status);
  add_pick(app, status);
  add_cache(app, status);
  add_command<GpusRequest>(app, status, "gpus", "List the devices that --gpu knows");
  add_command<ProfilesRequest>(app, status, "profiles", "List the models that are built in");

  if (arguments.empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  if (arguments.front() == "help") arguments = {arguments.size() > 1 ? arguments[1] : "--help", "--help"};
  if (implies_inspect(app, arguments.front())) arguments.insert(arguments.begin(), "inspect");
  const std::string command = arguments.front();
  std::ranges::reverse(arguments);  // as CLI11 takes them
  try {
    app.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    fail_usage("{}. See `weigh {} --help`.", error.what(), command);
  }
  return status;
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  try {
    return parse_and_run(std::move(arguments));
  } catch (const Error& error) {
    print_note("weigh", error.what());
    return error.kind() == ErrorKind::kUsage        ? kWrongUsage
           : error.kind() == ErrorKind::kCancelled  ? kInterrupted
           : error.kind() == ErrorKind::kAnswerIsNo ? kAnswerIsNo
                                                    : kBadInput;
  } catch (const std::bad_alloc&) {
    print_note("weigh", "out of memory. Close other programs, or use a machine with more.");
  } catch (const std::exception& error) {
    print_note("weigh", error.what());
  }
  return kBadInput;
}

}  // namespace weigh
