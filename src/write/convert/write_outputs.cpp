#include "write/convert/write_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/io/output_file.h"
#include "base/io/stream.h"
#include "read/formats/side_files.h"
#include "write/convert/handover.h"
#include "write/convert/job.h"
#include "write/convert/own_files.h"
#include "write/convert/passes.h"
#include "write/convert/pipeline.h"
#include "write/convert/source_check.h"
#include "write/convert/workplace.h"

namespace weigh {
namespace {

void add_destinations(const Recipe& recipe, const TensorFile& plan, OutputFile& file, Track& track) {
  auto part = plan.parts.begin();
  for (std::size_t i = plan.first_tensor; i < plan.end_tensor; ++i) {
    Destination& destination = track.destinations[i].emplace_back(Destination{&file, recipe.encodings[i]});
    destination.offsets.assign(recipe.stored_matrices(i), std::vector<std::uint64_t>(recipe.parts(i).size()));
    for (std::vector<std::uint64_t>& offsets : destination.offsets)
      std::ranges::generate(offsets, [&] { return part++->offset; });
  }
}

// Every file of a run, from its start to its end.
class Writer {
 public:
  Writer(const std::vector<Pass>& passes, std::vector<std::string>& warnings) {
    for (const Pass& pass : passes) open_reading(pass, warnings);
  }

  void write(const WriteOptions& options, WriteResult& result) {
    result.replaced_other_work = std::ranges::any_of(files_, &OutputFile::replaced_other_work);
    try {
      for (Reading& reading : readings_) {
        const WorkDone work = read(reading, options);
        result.values += work.values;
        result.resumed_values += work.resumed_values;
        finish(reading);
      }
    } catch (const UnwritableValue&) {
      forget_progress();
      throw;
    } catch (const SourceChanged&) {
      forget_progress();
      throw;
    } catch (const Error& error) {
      if (std::ranges::none_of(files_, &OutputFile::progress)) throw;
      throw Error(error.kind(),
                  fmt::format("{} The work so far is kept: the same command resumes it.", error.what()));
    }
  }

  void commit() {
    for (std::size_t i = 0; i < files_.size(); ++i) files_[i].commit(plans_[i]->bytes);
  }

 private:
  struct Reading {
    const Model* model;
    std::size_t first_file;
    std::size_t end_file = 0;
    std::vector<Track> tracks;
    std::vector<Stretch> stretches;
    std::optional<SourceCheck> check;
  };

  void open_reading(const Pass& pass, std::vector<std::string>& warnings) {
    const Conversion& first = conversion_of(pass.groups.front());
    const Model& model = first.source->model;
    Reading& reading = readings_.emplace_back(Reading{&model, files_.size()});
    std::vector<std::pair<std::vector<OutputFile*>, std::uint64_t>>
        outputs;  // with the size of the first file
    for (const FileGroup& group : pass.groups) {
      Track& track = reading.tracks.emplace_back(
          Track{conversion_of(group).output.recipe.layout.get(), conversion_of(group).importance.get()});
      track.destinations.resize(track.layout->tensors.size());
      for (const PlacedFile& file : group) {
        const bool is_first = file.plan == file.conversion->output.own_files().data();
        files_.emplace_back(
            file.workplace->path_of(*file.plan),
            file.plan->bytes + (is_first && pass.is_checked ? SourceCheck::state_bytes(model) : 0),
            file.workplace->may_overwrite(), file.fingerprint);
        plans_.push_back(file.plan);
        add_destinations(file.conversion->output.recipe, *file.plan, files_.back(), track);
        if (is_first) outputs.push_back({{}, file.plan->bytes});
        outputs.back().first.push_back(&files_.back());
      }
    }
    reading.end_file = files_.size();
    reading.stretches = plan_stretches(reading.tracks);
    if (!pass.is_checked) return;
    reading.stretches = in_source_order(model, reading.stretches);
    SourceCheck& check = reading.check.emplace(model, reading.stretches,
                                               first.output.part || first.output.is_projector, warnings);
    for (const auto& [files, bytes] : outputs) check.attach(files, bytes);
  }

  // A file that arrives damaged is fetched once more.
  static WorkDone read(Reading& reading, const WriteOptions& options) {
    std::set<const CheckedFile*> damaged;
    for (;;) {
      try {
        return run_pipeline(*reading.model, reading.stretches, reading.check ? &*reading.check : nullptr,
                            options.run, options.monitor);
      } catch (const DamagedDownload& error) {
        if (!reading.check) throw SourceChanged(error.what());
        reading.check->rewind(error.file());
        if (!damaged.insert(&error.file()).second) throw;
        options.monitor.announce(Stage::kWaiting,
                                 error.file().name() + " arrived damaged; fetching it again.");
      }
    }
  }

  void finish(Reading& reading) {
    // Last, so that no loader takes a partial file.
    for (std::size_t i = reading.first_file; i < reading.end_file; ++i)
      files_[i].write(0, std::as_bytes(std::span(plans_[i]->header)));
    if (reading.check) reading.check->save(UINT64_MAX);
    // All reach the disk first, so that they then appear together.
    for (std::size_t i = reading.first_file; i < reading.end_file; ++i) files_[i].save_progress(UINT64_MAX);
  }

  void forget_progress() {
    for (OutputFile& file : files_) file.forget_progress();
  }

  std::deque<OutputFile> files_;
  std::vector<const TensorFile*> plans_;  // of each
  std::deque<Reading> readings_;
};

// For the files beside a GGUF and the parts of a split one, whose names the user has not given.
void make_way_for(const Output& output, std::vector<std::string>& warnings) {
  if (!output.folder.empty()) return;
  for (const TensorFile& file : output.own_files()) {
    if (output.files.size() > 1 && !output.part) require_free_or_own_gguf(file.path);
  }
  for (const auto& [name, file] : output.small_files)
    keep_earlier_modelfile(name, read_text(*file), warnings);
}

WriteResult convert(std::vector<FileGroup> groups, const std::deque<Workplace>& workplaces,
                    const Handover& handover, const WriteOptions& options) {
  std::vector<PlannedFile> files;
  for (const Workplace& workplace : workplaces)
    std::ranges::copy(workplace.planned_files(), std::back_inserter(files));
  require_room_for(files, /*overwrite=*/true);
  for (const Workplace& workplace : workplaces) workplace.claim();

  WriteResult result;
  for (const Workplace& workplace : workplaces) {
    if (options.overwrite) make_way_for(workplace.output(), result.warnings);
  }
  Writer writer(plan_passes(std::move(groups)), result.warnings);
  writer.write(options, result);
  for (const Workplace& workplace : workplaces) {
    // Someone may have taken a name meanwhile; the work then stays resumable.
    workplace.require_free();
    workplace.stage_small_files();
  }
  handover.begin();
  writer.commit();
  return result;
}

}  // namespace

void require_convertible(const Model& model, const Recipe& recipe, std::size_t first_tensor,
                         std::size_t end_tensor) {
  for (std::size_t i = first_tensor; i < end_tensor; ++i)
    require_convertible(model, recipe.layout->tensors[i], recipe.encodings[i]);
}

WriteResult write_outputs(std::span<const Conversion> conversions, const WriteOptions& options) {
  std::deque<Workplace> workplaces;
  for (const Conversion& conversion : conversions)
    workplaces.emplace_back(conversion.output, options.overwrite);
  std::vector<FileGroup> groups = group_files(conversions, workplaces);
  const Handover handover(workplaces, run_fingerprint(groups));
  WriteResult result{.values = 1, .resumed_values = 1};
  if (handover.was_interrupted()) {
    handover.commit_the_rest();
  } else {
    result = convert(std::move(groups), workplaces, handover, options);
  }
  for (const Workplace& workplace : workplaces) workplace.finish();
  for (const auto& [path, file] : options.notes) copy_into_file(*file, path, /*overwrite=*/true);
  handover.end();
  return result;
}

}  // namespace weigh
