#include "convert/write_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "convert/fingerprints.h"
#include "convert/job.h"
#include "convert/pipeline.h"
#include "convert/workplace.h"
#include "core/fingerprint.h"
#include "io/output_file.h"
#include "source/fingerprint.h"

namespace weigh {
namespace {

struct PlacedFile {
  const Conversion* conversion;
  const Workplace* workplace;
  const TensorFile* plan;
  std::optional<std::uint64_t> fingerprint;
};

// The files of one track.
using FileGroup = std::vector<PlacedFile>;
// The tracks that share one read of a source.
using Pass = std::vector<FileGroup>;

const Conversion& conversion_of(const FileGroup& group) { return *group.front().conversion; }

std::vector<FileGroup> group_files(std::span<const Conversion> conversions,
                                   const std::deque<Workplace>& workplaces) {
  std::vector<FileGroup> groups;
  for (std::size_t i = 0; i < conversions.size(); ++i) {
    const Conversion& conversion = conversions[i];
    const std::optional<std::uint64_t> source = source_fingerprint(*conversion.source);
    for (const TensorFile& file : conversion.output.own_files()) {
      if (groups.empty() || conversion_of(groups.back()).importance != conversion.importance)
        groups.emplace_back();
      groups.back().push_back(
          {&conversion, &workplaces[i], &file, content_fingerprint(source, conversion, file)});
    }
  }
  return groups;
}

// Progress that was saved while the track ran first, or alone, counts in the track's own order.
bool was_begun_in_own_order(const FileGroup& group) {
  return std::ranges::any_of(group, [](const PlacedFile& file) {
    return file.fingerprint && saved_fingerprint(file.workplace->path_of(*file.plan)) == file.fingerprint;
  });
}

// The progress of a later track counts in an order that the tracks before it have set.
void bind_to_order(Pass& pass) {
  std::uint64_t order = 0;
  for (FileGroup& group : pass) {
    for (const PlacedFile& file : group)
      order = extend_fingerprint(order, std::to_string(file.fingerprint.value_or(0)));
    for (PlacedFile& file : group) {
      if (file.fingerprint && &group != &pass.front())
        file.fingerprint = extend_fingerprint(*file.fingerprint, std::to_string(order));
    }
  }
}

std::vector<Pass> plan_passes(std::vector<FileGroup> groups) {
  std::vector<Pass> passes;
  for (FileGroup& group : groups) {
    auto pass = std::ranges::find(passes, conversion_of(group).source,
                                  [](const Pass& other) { return conversion_of(other.front()).source; });
    if (pass == passes.end() || was_begun_in_own_order(group)) pass = passes.emplace(passes.end());
    pass->push_back(std::move(group));
  }
  std::ranges::for_each(passes, bind_to_order);
  return passes;
}

void add_destinations(const Recipe& recipe, const TensorFile& plan, OutputFile& file, Track& track) {
  auto part = plan.parts.begin();
  for (std::size_t i = plan.first_tensor; i < plan.end_tensor; ++i) {
    Destination& destination = track.destinations[i].emplace_back(Destination{&file, recipe.encodings[i]});
    destination.offsets.assign(recipe.stored_matrices(i), std::vector<std::uint64_t>(recipe.parts(i).size()));
    for (std::vector<std::uint64_t>& offsets : destination.offsets)
      std::ranges::generate(offsets, [&] { return part++->offset; });
  }
}

// Every file of a run, open from its start to its end.
class Writer {
 public:
  explicit Writer(const std::vector<Pass>& passes) {
    for (const Pass& pass : passes) {
      Reading& reading = readings_.emplace_back(Reading{&conversion_of(pass.front()).source->model});
      for (const FileGroup& group : pass) reading.tracks.push_back(open_track(group));
    }
  }

  WriteResult write(const WriteOptions& options) {
    WriteResult result{.replaced_other_work = std::ranges::any_of(files_, &OutputFile::replaced_other_work)};
    try {
      for (const Reading& reading : readings_) {
        const WorkDone work = run_pipeline(*reading.model, reading.tracks, options.run, options.monitor);
        result.values += work.values;
        result.resumed_values += work.resumed_values;
        save_finished(reading);
      }
    } catch (const UnwritableValue&) {
      for (OutputFile& file : files_) file.forget_progress();
      throw;
    } catch (const Error& error) {
      if (std::ranges::none_of(files_, &OutputFile::progress)) throw;
      throw Error(error.kind(),
                  fmt::format("{} The work so far is kept: the same command resumes it.", error.what()));
    }
    return result;
  }

  void commit() {
    for (std::size_t i = 0; i < files_.size(); ++i) {
      // Last, so that no loader takes a partial file.
      files_[i].write(0, std::as_bytes(std::span(plans_[i]->header)));
      // All reach the disk first, so that they then appear together.
      files_[i].save_progress(UINT64_MAX);
    }
    for (OutputFile& file : files_) file.commit();
  }

 private:
  struct Reading {
    const Model* model;
    std::vector<Track> tracks;
  };

  Track open_track(const FileGroup& group) {
    Track track{conversion_of(group).output.recipe.layout.get(), conversion_of(group).importance.get()};
    track.destinations.resize(track.layout->tensors.size());
    for (const PlacedFile& file : group) {
      files_.emplace_back(file.workplace->path_of(*file.plan), file.plan->bytes,
                          file.workplace->may_overwrite(), file.fingerprint);
      plans_.push_back(file.plan);
      add_destinations(file.conversion->output.recipe, *file.plan, files_.back(), track);
    }
    return track;
  }

  // So that a failure in a later pass loses nothing of this one.
  void save_finished(const Reading& reading) const {
    if (&reading == &readings_.back()) return;
    for (const Track& track : reading.tracks) {
      for (const std::vector<Destination>& destinations : track.destinations) {
        for (const Destination& destination : destinations) destination.file->save_progress(UINT64_MAX);
      }
    }
  }

  std::deque<OutputFile> files_;
  std::vector<const TensorFile*> plans_;  // of each
  std::vector<Reading> readings_;
};

}  // namespace

void require_convertible(const Model& model, const Recipe& recipe, std::size_t first_tensor,
                         std::size_t end_tensor) {
  for (std::size_t i = first_tensor; i < end_tensor; ++i)
    require_convertible(model, recipe.layout->tensors[i], recipe.encodings[i]);
}

WriteResult write_outputs(std::span<const Conversion> conversions, const WriteOptions& options) {
  std::deque<Workplace> workplaces;
  std::vector<PlannedFile> files;
  for (const Conversion& conversion : conversions)
    std::ranges::copy(workplaces.emplace_back(conversion.output, options.overwrite).planned_files(),
                      std::back_inserter(files));
  // Each workplace has checked its names. This is for the room that they need together.
  require_room_for(files, /*overwrite=*/true);

  Writer writer(plan_passes(group_files(conversions, workplaces)));
  const WriteResult result = writer.write(options);
  writer.commit();
  for (const Workplace& workplace : workplaces) workplace.finish();
  return result;
}

}  // namespace weigh
