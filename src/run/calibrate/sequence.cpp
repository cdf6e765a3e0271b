#include "run/calibrate/sequence.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "base/cache/bound.h"
#include "base/cache/store.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "run/calibrate/head_shift.h"
#include "run/calibrate/single_pass.h"
#include "run/calibrate/site_rounding.h"
#include "run/calibrate/site_sums.h"
#include "run/runner/short_model.h"
#include "run/runner/walk.h"
#include "write/rounding/quantized_rows.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// The outputs' streams follow it.
constexpr std::size_t kCleanStream = 0;

// An output, with the folder of the cache that gets its tensors.
struct Rounded {
  const SequenceOutput& output;
  std::map<std::string, Twin> twins;
  fs::path folder;
  std::set<std::string> done;  // by their names in the GGUF

  // These two are for a list of `done`, with a name on each line. False unless all that it names is stored.
  void write_list(const fs::path& path) const {
    write_entry(path, join(std::vector(done.begin(), done.end()), "\n"));
  }
  bool read_list(const fs::path& path) {
    const std::optional<std::string> list = read_entry(path);
    done.clear();
    if (!list) return false;
    for (const std::string_view name : split(*list, '\n')) {
      if (!name.empty()) done.emplace(name);
    }
    return std::ranges::all_of(done, [&](const std::string& name) {
      return twins.contains(name) && open_entry(path_of(twins.at(name)));
    });
  }
  fs::path path_of(const Twin& twin) const {
    return quantized_path(folder, twin.tensor->name, twin.encoding);
  }
  fs::path index() const { return folder / "tensors"; }
};

class SequenceWalk {
 public:
  SequenceWalk(const Runnable& model, const Calibration& calibration, std::vector<Rounded*> outputs,
               int threads, const Monitor& monitor)
      : width_(model.architecture.hidden),
        calibration_(calibration),
        outputs_(std::move(outputs)),
        windows_(calibration.sequence.size()),
        spare_bytes_(free_cache_bytes() / 4),
        monitor_(monitor),
        engine_(monitor, threads, /*yields=*/true),
        walk_(engine_, model, calibration.sequence,
              {key_of(outputs_), engine::Purpose::kObserve, Stage::kCalibrating,
               std::ranges::max(calibration.sequence, {}, &Window::size).size()},
              monitor) {
    for (const Rounded* output : outputs_) {
      for (const auto& [name, twin] : output->twins) weights_.push_back(name);
    }
    remove_repeats(weights_);
  }

  void run() {
    for (std::size_t i = 0; i < outputs_.size() && walk_.step() > 0; ++i) {
      if (!outputs_[i]->read_list(list_path(i, walk_.step())) || !open_entry(shift_path(i)))
        walk_.start_over();
    }
    if (walk_.step() == 0) begin();
    while (!walk_.is_done()) {
      walk_.enter();
      round_slice(walk_.survey(weights_));
      for (std::size_t i = 0; i < outputs_.size(); ++i)
        outputs_[i]->write_list(walk_.is_last() ? outputs_[i]->index() : list_path(i, walk_.step() + 1));
      monitor_.advance(Stage::kCalibrating, (walk_.step() + 1) * windows_, walk_.slices().size() * windows_);
      walk_.leave(static_cast<double>(walk_.step() + 1) / static_cast<double>(walk_.slices().size()));
    }
  }

 private:
  static std::string key_of(std::span<Rounded* const> outputs) {
    std::string key;
    for (const Rounded* output : outputs) key += output->folder.filename();
    return key;
  }

  fs::path list_path(std::size_t output, std::size_t step) const {
    return walk_.folder() / fmt::format("tensors-{}-{}", output, step);
  }

  fs::path shift_path(std::size_t output) const { return walk_.folder() / fmt::format("shift-{}", output); }

  RoundingPlace place_of(const Rounded& output) const {
    return {output.output.model, output.folder, monitor_};
  }

  void begin() {
    walk_.begin(kCleanStream);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      Rounded& output = *outputs_[i];
      output.done.clear();
      const auto table = output.twins.find(std::string(kEmbeddingName));
      if (table == output.twins.end()) {
        walk_.begin(i + 1);
        write_entry(shift_path(i), "");
        continue;
      }
      const Twin& twin = table->second;
      round_table(place_of(output), twin, output.output.importance);
      output.done.insert(table->first);
      const SourcePtr file = require_entry(output.path_of(twin));
      std::vector<std::byte> bytes(quantized_row_bytes(twin.encoding, row_length(twin.tensor->view.shape)));
      const Walk::LookUp look_up = [&](std::uint64_t token, std::span<float> row) {
        file->read(token * bytes.size(), bytes);
        dequantize_rows(twin.encoding, bytes, row.size(), row);
      };
      walk_.begin(i + 1, look_up);
      const std::vector<float> shift = fit_head_shift(calibration_, walk_, look_up);
      write_entry(shift_path(i), engine::bytes_of_all(std::span(shift)));
    }
  }

  // The states that an output's last block is to make, for those of the 16-bit model.
  fs::path last_aim(std::size_t output, const fs::path& clean) const {
    const SourcePtr file = require_entry(shift_path(output));
    if (file->size() == 0) return clean;
    std::vector<float> shift(file->size() / sizeof(float));
    file->read(0, std::as_writable_bytes(std::span(shift)));
    shift_states(shift, width_, clean, walk_.scratch("aim"), monitor_);
    return walk_.scratch("aim");
  }

  // Block by block, so that each stream has only the states before and after one on disk.
  void round_slice(const Survey& survey) {
    std::vector<fs::path> states(outputs_.size() + 1);
    for (std::size_t stream = 0; stream < states.size(); ++stream) states[stream] = walk_.entering(stream);
    for (std::uint64_t block = 0; block < survey.blocks; ++block) {
      const auto advance = [&](std::size_t stream, const fs::path& saved) {
        // It routes the others' tokens.
        const fs::path clean = stream == kCleanStream ? "" : states[kCleanStream];
        fs::path next = block + 1 == survey.blocks ? walk_.leaving(stream)
                                                   : walk_.scratch(fmt::format("{}.{}", stream, block));
        engine_.pass({0, windows_, block, block + 1}, {},
                     {.input = states[stream], .output = next, .clean_input = clean, .saved = saved});
        return next;
      };
      const auto move_on = [&](std::size_t stream, fs::path next) {
        if (block > 0) fs::remove(states[stream]);
        states[stream] = std::move(next);
      };
      const fs::path clean = advance(kCleanStream, "");
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        const fs::path aim = walk_.is_last() && block + 1 == survey.blocks ? last_aim(i, clean) : clean;
        const fs::path saved =
            round_block(*outputs_[i], survey, block, {states[i + 1], "", states[kCleanStream], aim});
        move_on(i + 1, advance(i + 1, saved));
        engine_.restore();
      }
      move_on(kCleanStream, clean);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      round_block(*outputs_[i], survey, survey.blocks, {states[i + 1], "", states[kCleanStream], ""});
    for (std::size_t stream = 0; stream < states.size(); ++stream) walk_.keep(stream);
  }

  // Gives the file with the inputs of its last site, if it has saved them.
  fs::path round_block(Rounded& output, const Survey& survey, std::uint64_t block, PassFiles files) {
    for (std::size_t number = 0; number < survey.sites.size(); ++number) {
      const InputSite& site = survey.sites[number];
      std::vector<const Twin*> twins;
      for (const std::string& weight : site.weights) {
        if (site.block == block && output.twins.contains(weight) && output.done.insert(weight).second)
          twins.push_back(&output.twins.at(weight));
      }
      if (twins.empty()) continue;
      if (site.saved_bytes > 0 && site.saved_bytes * calibration_.tokens() <= spare_bytes_)
        files.saved = walk_.scratch("saved");
      const engine::Tap tap{number, site.hessians, site.hessians > 1 ? 1U : 0U};
      const auto sum_over = [&](std::uint64_t first, std::uint64_t end) {
        engine_.pass({first, end, block, block}, {&tap, 1}, files);
        return SiteSums(engine_, site, tap);
      };
      const SiteSums checks = sum_over(calibration_.fitted(), windows_);
      std::vector<Moments> held_out;
      held_out.reserve(site.hessians);
      for (std::uint64_t matrix = 0; matrix < site.hessians; ++matrix)
        held_out.push_back(checks.moments(matrix, /*is_held_out=*/true));
      const SiteSums sums = sum_over(0, calibration_.fitted());
      const auto moments_of = [&](std::uint64_t matrix) {
        return std::pair(sums.moments(matrix, /*is_held_out=*/false), std::move(held_out[matrix]));
      };
      std::optional<SiteSums> routed;
      const auto hessian_of = [&](std::uint64_t expert) {
        const std::uint64_t most =
            std::max<std::uint64_t>(room_for_sums(engine_, calibration_) / Triangle::bytes(site.width), 1);
        if (expert % most == 0) {
          const engine::Tap some{number, std::min(most, site.experts - expert), 1, expert};
          engine_.pass({0, windows_, block, block}, {&some, 1}, {.input = files.input});
          routed.emplace(engine_, site, some);
        }
        return routed.value().hessian(expert);
      };
      round_site(place_of(output), site, twins, {moments_of, hessian_of},
                 block < survey.blocks ? &walk_ : nullptr);
    }
    return files.saved;
  }

  std::size_t width_;  // of the states
  const Calibration& calibration_;
  std::vector<Rounded*> outputs_;
  std::size_t windows_;
  std::uint64_t spare_bytes_;  // on disk, for what only saves time
  const Monitor& monitor_;
  Engine engine_;
  Walk walk_;
  std::vector<std::string> weights_;
};

std::string folder_name(const Rounded& output, const Calibration& calibration) {
  std::string types;
  for (const auto& [name, twin] : output.twins)
    types += fmt::format("{} {} {} {};", twin.tensor->name, encoding_name(twin.encoding),
                         dtype_name(twin.encoding.type), twin.encoding.group);
  return make_key({calibration.folder.filename().string(), key_of(calibration.sequence),
                   output.output.importance.rounding_key(), types});
}

}  // namespace

std::vector<Importance> round_in_sequence(const Reference& reference, const Calibration& calibration,
                                          std::span<const SequenceOutput> outputs, int threads,
                                          const Monitor& monitor) {
  const FileLock lock = lock_entry(calibration.folder, monitor);
  std::deque<Rounded> all;
  std::vector<Rounded*> missing;
  for (const SequenceOutput& output : outputs) {
    Rounded& rounded =
        all.emplace_back(Rounded{output, find_twins(output.model, *output.recipe.layout,
                                                    output.recipe.encodings, reference.gguf.model)});
    rounded.folder = cache_path(kSequenceCache) / folder_name(rounded, calibration);
    mark_used(rounded.folder);
    const bool is_repeat = std::ranges::count(missing, rounded.folder, &Rounded::folder) > 0;
    if (!rounded.twins.empty() && !is_repeat && !rounded.read_list(rounded.index()))
      missing.push_back(&rounded);
  }
  if (!missing.empty()) {
    for (const Rounded* output : missing) fs::remove(output->index());
    monitor.announce(Stage::kCalibrating,
                     fmt::format("rounding each layer for the errors of those before it, on {} tokens",
                                 format_exact(calibration.tokens())));
    SequenceWalk(reference.runnable, calibration, missing, threads, monitor).run();
  }
  std::vector<Importance> results;
  results.reserve(all.size());
  for (Rounded& rounded : all) {
    if (rounded.done.empty()) rounded.read_list(rounded.index());
    std::set<std::string> tensors;
    for (const std::string& name : rounded.done) tensors.insert(rounded.twins.at(name).tensor->name);
    results.push_back(rounded.output.importance.with_sequence(rounded.folder, std::move(tensors)));
  }
  return results;
}

}  // namespace weigh
