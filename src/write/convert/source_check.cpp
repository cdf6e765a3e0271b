#include "write/convert/source_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "read/decode/rows.h"

namespace weigh {
namespace {

constexpr std::uint64_t kUnread = UINT64_MAX;

std::uint64_t state_bytes_of(const WeightFile& file) {
  const CheckedFile* checked = as_checkable(*file.source);
  return checked == nullptr ? 0 : checked->state_bytes();
}

std::vector<std::uint32_t> tensors_read_by(const Model& model, const Stretch& stretch) {
  std::vector<Piece> pieces = sources_of(stretch.work.tensor->view, stretch.work.rows);
  const auto add_guides = [&](const Job& job) {
    std::ranges::copy(job.importance->norm_pieces(*job.tensor), std::back_inserter(pieces));
    std::ranges::copy(sample_pieces(job), std::back_inserter(pieces));
  };
  add_guides(stretch.work);
  for (const Rider& rider : stretch.riders) add_guides(rider.work);
  std::vector<std::uint32_t> tensors;
  for (const Piece& piece : pieces) {
    tensors.push_back(model.weights[piece.weight].tensor);
    std::ranges::copy(side_tensors(model, piece), std::back_inserter(tensors));
  }
  return tensors;
}

}  // namespace

bool has_hashes(const Model& model) { return SourceCheck::state_bytes(model) > 0; }

std::uint64_t SourceCheck::state_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for (const WeightFile& file : model.checkpoint.files) bytes += state_bytes_of(file);
  return bytes;
}

SourceCheck::SourceCheck(const Model& model, std::span<const Stretch> stretches, bool is_part,
                         std::vector<std::string>& warnings)
    : stored_versions_(model.checkpoint.files.size()),
      first_positions_(model.checkpoint.files.size(), kUnread) {
  const Checkpoint& checkpoint = model.checkpoint;
  std::vector<std::uint64_t> needed(checkpoint.files.size());
  for (const Stretch& stretch : stretches) {
    const Place place = place_of(model, stretch.work);
    needed[place.file] += place.bytes.length;
    for (const std::uint32_t tensor : tensors_read_by(model, stretch)) {
      std::uint64_t& first = first_positions_[checkpoint.tensors[tensor].file];
      first = std::min(first, stretch.position);
    }
  }
  std::uint64_t allowance = std::reduce(needed.begin(), needed.end()) / 4;
  std::uint64_t offset = 0;
  for (std::size_t i = 0; i < checkpoint.files.size(); ++i) {
    state_offsets_.push_back(std::exchange(offset, offset + state_bytes_of(checkpoint.files[i])));
    const CheckedFile* file =
        first_positions_[i] == kUnread ? nullptr : as_checkable(*checkpoint.files[i].source);
    const std::uint64_t extra =
        file == nullptr || !is_part ? 0 : file->size() - std::min(file->size(), needed[i]);
    if (extra > allowance) {
      warnings.push_back(
          fmt::format("This part reads only some of {}, so its hash was not checked. Compare the whole "
                      "output with the original by `weigh diff --data`.",
                      file->name()));
      file = nullptr;
    }
    if (file != nullptr) {
      allowance -= extra;
      file->start_checking();
    }
    files_.push_back(file);
  }
}

void SourceCheck::attach(std::vector<OutputFile*> files, std::uint64_t offset) {
  bool is_known = files.front()->progress() > 0;
  for (std::size_t i = 0; i < files_.size() && is_known; ++i) {
    if (files_[i] == nullptr) continue;
    std::vector<std::byte> state(files_[i]->state_bytes());
    files.front()->read(offset + state_offsets_[i], state);
    is_known = files_[i]->restore(state);
  }
  for (OutputFile* file : files) file->rewind(is_known ? UINT64_MAX : 0);
  keepers_.push_back({std::move(files), offset});
}

void SourceCheck::store_states() {
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (files_[i] == nullptr) continue;
    const std::uint64_t version = files_[i]->state_version();
    if (version == stored_versions_[i]) continue;
    const std::string state = files_[i]->state();
    for (const Keeper& keeper : keepers_)
      keeper.files.front()->write(keeper.offset + state_offsets_[i], std::as_bytes(std::span(state)));
    stored_versions_[i] = version;
  }
}

void SourceCheck::save(std::uint64_t position) {
  store_states();
  for (const Keeper& keeper : keepers_) keeper.files.front()->save_progress(position);
}

void SourceCheck::rewind(const CheckedFile& damaged) {
  const auto found = std::ranges::find(files_, &damaged);
  const std::uint64_t position = found == files_.end() ? 0 : first_positions_[found - files_.begin()];
  for (const Keeper& keeper : keepers_) {
    for (OutputFile* file : keeper.files) file->rewind(position > 1 ? position : 0);
  }
  damaged.restart_checking();
  store_states();
}

}  // namespace weigh
