#include "write/convert/schedule.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/core/sizes.h"

namespace weigh {
namespace {

std::uint64_t end_of(RowRange rows) { return rows.first + rows.count; }
RowRange between(std::uint64_t first, std::uint64_t end) { return {first, end - first}; }
bool overlap(RowRange a, RowRange b) { return a.first < end_of(b) && b.first < end_of(a); }

std::uint64_t width_of(const Job& work) { return row_length(work.tensor->view.shape); }
std::uint64_t unit_of(const Job& work) {
  return row_unit(*work.importance, work.destinations, width_of(work));
}

// The rows around `row` that share its piece and its matrix. No job leaves them.
RowRange block_around(const Job& work, std::uint64_t row) {
  const std::uint64_t piece = rows_per_piece(work.tensor->view);
  const std::uint64_t matrix = rows_per_matrix(work.tensor->view.shape);
  return between(row - std::min(row % piece, row % matrix),
                 row + std::min(piece - row % piece, matrix - row % matrix));
}

std::uint64_t job_start_after(const Job& work, std::uint64_t row) {
  const RowRange block = block_around(work, row);
  return std::min(block.first + round_up(row - block.first, unit_of(work)), end_of(block));
}

// The row that is as far through `to` as `row` is through `from`.
std::uint64_t in_proportion(std::uint64_t row, RowRange from, RowRange to) {
  const std::uint64_t passed = std::clamp(row, from.first, end_of(from)) - from.first;
  return to.first +
         static_cast<std::uint64_t>(static_cast<unsigned __int128>(passed) * to.count / from.count);
}

// The rows of `work` that go with `part` of `whole`. Neighbouring parts get neighbouring rows.
Job share_of(Job work, RowRange part, RowRange whole) {
  const auto cut = [&](std::uint64_t row) {
    return job_start_after(work, in_proportion(row, whole, work.rows));
  };
  work.rows = between(cut(part.first), cut(end_of(part)));
  return work;
}

class Planner {
 public:
  void add(const Track& track) {
    for (std::size_t index = 0; index < track.destinations.size(); ++index) {
      const OutputTensor& tensor = track.layout->tensors[index];
      const Job work{&tensor, {0, row_count(tensor.view.shape)}, track.destinations[index], track.importance};
      if (!work.destinations.empty() && element_count(tensor.view.shape) > 0) add_tensor(work);
      position_ += element_count(tensor.view.shape);
    }
    // Only now, since a track that rode on itself would lose its own order.
    for (const auto& [weight, reading] : new_readings_)
      readings_[weight].emplace(end_of(reading.source), reading);
    new_readings_.clear();
  }

  std::vector<Stretch> take() { return std::move(stretches_); }

 private:
  // Some rows of a weight, and the rows of a stretch that are made from them.
  struct Reading {
    RowRange source;
    std::size_t stretch = 0;
    RowRange rows;
  };

  void add_tensor(Job work) {
    const View& view = work.tensor->view;
    if (view.pieces.empty()) return add_stretch(work);
    work.rows.count = rows_per_piece(view);
    for (const Piece& piece : view.pieces) {
      add_piece(work, piece);
      work.rows.first += work.rows.count;
    }
  }

  void add_piece(const Job& work, const Piece& piece) {
    const RowRange source{piece.first_row, piece.rows};
    const std::map<std::uint64_t, Reading>& readings = readings_[piece.weight];
    for (std::uint64_t row = source.first; row < end_of(source);) {
      const auto next = readings.upper_bound(row);
      const Reading* reading = next == readings.end() ? nullptr : &next->second;
      const bool is_read = reading != nullptr && reading->source.first <= row;
      const std::uint64_t limit = is_read              ? end_of(reading->source)
                                  : reading != nullptr ? reading->source.first
                                                       : UINT64_MAX;
      const RowRange part = between(row, std::min(limit, end_of(source)));
      const Job share = share_of(work, part, source);
      row = end_of(part);
      if (share.rows.count == 0) continue;
      if (is_read) {
        add_rider(share, part, *reading);
      } else {
        add_stretch(share);
        new_readings_.emplace_back(piece.weight, Reading{part, stretches_.size() - 1, share.rows});
      }
    }
  }

  void add_rider(const Job& work, RowRange source, const Reading& reading) {
    const std::uint64_t first = in_proportion(source.first, reading.source, reading.rows);
    const std::uint64_t end = in_proportion(end_of(source), reading.source, reading.rows);
    stretches_[reading.stretch].riders.push_back({work, between(first, std::max(end, first + 1))});
  }

  void add_stretch(const Job& work) {
    Job* last = stretches_.empty() ? nullptr : &stretches_.back().work;
    if (last != nullptr && last->destinations.data() == work.destinations.data() &&
        end_of(last->rows) == work.rows.first) {
      last->rows.count += work.rows.count;
    } else {
      stretches_.push_back({work, position_ + work.rows.first * width_of(work)});
    }
  }

  std::vector<Stretch> stretches_;
  std::uint64_t position_ = 0;
  std::map<std::uint32_t, std::map<std::uint64_t, Reading>> readings_;  // by weight, then by where they end
  std::vector<std::pair<std::uint32_t, Reading>> new_readings_;
};

}  // namespace

std::vector<Stretch> plan_stretches(std::span<const Track> tracks) {
  Planner planner;
  for (const Track& track : tracks) planner.add(track);
  return planner.take();
}

Place place_of(const Model& model, const Job& work) {
  const View& view = work.tensor->view;
  if (view.pieces.empty()) return {};
  const RowRange rows{work.rows.first / rows_per_piece(view) * rows_per_piece(view), rows_per_piece(view)};
  const Piece& piece = view.pieces[rows.first / rows.count];
  const Weight& weight = model.weights[piece.weight];
  const StoredTensor& tensor = model.checkpoint.tensors[weight.tensor];
  const auto offset_of = [&](std::uint64_t row) {
    return in_proportion(in_proportion(row, rows, {piece.first_row, piece.rows}),
                         {0, std::max<std::uint64_t>(row_count(weight.shape), 1)},
                         {tensor.offset, tensor.bytes});
  };
  return {tensor.file,
          {offset_of(work.rows.first), offset_of(end_of(work.rows)) - offset_of(work.rows.first)}};
}

std::vector<Stretch> in_source_order(const Model& model, const std::vector<Stretch>& stretches) {
  std::vector<Stretch> cut;
  for (const Stretch& stretch : stretches) {
    const std::uint64_t piece = rows_per_piece(stretch.work.tensor->view);
    for (std::uint64_t row = stretch.work.rows.first; row < end_of(stretch.work.rows);
         row = end_of(cut.back().work.rows)) {
      Stretch& part = cut.emplace_back(Stretch{stretch.work});
      part.work.rows = between(row, std::min(row - row % piece + piece, end_of(stretch.work.rows)));
      std::ranges::copy_if(stretch.riders, std::back_inserter(part.riders),
                           [&](const Rider& rider) { return overlap(rider.beside, part.work.rows); });
    }
  }
  std::ranges::stable_sort(cut, {}, [&](const Stretch& stretch) {
    const Place place = place_of(model, stretch.work);
    return std::pair(place.file, place.bytes.offset);
  });
  std::uint64_t position = 1;
  for (Stretch& stretch : cut)
    stretch.position = std::exchange(position, position + stretch.work.rows.count * width_of(stretch.work));
  return cut;
}

RowRange first_job_of(const Job& work, std::uint64_t values) {
  const std::uint64_t unit = unit_of(work);
  const std::uint64_t first = work.rows.first;
  const std::uint64_t wanted = std::max(values / width_of(work) / unit * unit, unit);
  return {first, std::min({wanted, work.rows.count, end_of(block_around(work, first)) - first})};
}

std::uint64_t job_start_before(const Job& work, std::uint64_t row) {
  return row - (row - block_around(work, row).first) % unit_of(work);
}

std::vector<Job> riding_jobs(const Stretch& stretch, RowRange rows, std::uint64_t values) {
  std::vector<Job> jobs;
  for (const Rider& rider : stretch.riders) {
    if (!overlap(rows, rider.beside)) continue;
    for (Job left = share_of(rider.work, rows, rider.beside); left.rows.count > 0;) {
      jobs.emplace_back(left).rows = first_job_of(left, values);
      left.rows = between(end_of(jobs.back().rows), end_of(left.rows));
    }
  }
  return jobs;
}

}  // namespace weigh
