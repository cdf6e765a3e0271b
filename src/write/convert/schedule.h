// The order of the work, which lets outputs of unlike layouts share one read of the source.
//
// The first layout is converted in its own order. Each later one has its rows done beside the rows of an
// earlier one that come from the same weights; whatever is left, such as a tower that only a folder keeps,
// comes after. Nothing here depends on threads or memory, so a position in the order means the same to every
// run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/recipe/layout.h"
#include "read/decode/view_reader.h"
#include "write/convert/job.h"
#include "write/rounding/importance.h"

namespace weigh {

// A layout, and where its tensors go.
struct Track {
  const Layout* layout = nullptr;
  const Importance* importance = nullptr;
  std::vector<std::vector<Destination>> destinations;  // for each tensor; none if no file holds it
};

// Rows of a later track, spread evenly over the rows of a stretch that read the same weights.
struct Rider {
  Job work;
  RowRange beside;
};

// Rows of one tensor that no earlier track has read.
struct Stretch {
  Job work;
  std::uint64_t position = 0;  // of its first value
  std::vector<Rider> riders;
};

// Positions count the values of all layouts in turn. The tracks must outlive the result.
std::vector<Stretch> plan_stretches(std::span<const Track> tracks);

// The same work in the order in which the source's files hold it, so that they can be hashed as they arrive.
// Each stretch then reads one weight, and positions count from 1.
std::vector<Stretch> in_source_order(const Model& model, const std::vector<Stretch>& stretches);

// Where the source holds what `work`, which is within one piece, is made from. Rows that are reordered are
// taken for their neighbours. A tensor of constants has no bytes.
struct Place {
  std::uint32_t file = 0;
  ByteRange bytes;
};
Place place_of(const Model& model, const Job& work);

// The first rows of `work` that make one job of about `values` values.
RowRange first_job_of(const Job& work, std::uint64_t values);

// The last row at or before `row` at which a job may start.
std::uint64_t job_start_before(const Job& work, std::uint64_t row);

// The riders' work that goes with `rows` of the stretch, as jobs of about `values` values.
std::vector<Job> riding_jobs(const Stretch& stretch, RowRange rows, std::uint64_t values);

}  // namespace weigh
