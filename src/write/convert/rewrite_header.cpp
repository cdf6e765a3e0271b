#include "write/convert/rewrite_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include "base/core/error.h"
#include "base/io/checked_file.h"
#include "base/io/distinct_files.h"
#include "base/io/file_attributes.h"
#include "base/io/output_file.h"
#include "read/formats/checkpoint.h"
#include "read/formats/gguf.h"
#include "read/formats/weight_sets.h"
#include "write/convert/own_files.h"

namespace weigh {
namespace {

struct FileCopy {
  const ByteSource* source;
  std::string path;
  std::vector<StoredTensor> from;
  std::vector<StoredTensor> to;
  GgufHeader header;
};

std::string part_path(const std::string& output, std::size_t part, std::size_t parts) {
  if (parts == 1) return output;
  const std::optional<PartName> named = parse_part_name(output);
  const std::string stem =
      named ? named->prefix : output.substr(0, output.size() - (output.ends_with(".gguf") ? 5 : 0)) + "-";
  return fmt::format("{}{:05}-of-{:05}.gguf", stem, part + 1, parts);
}

std::string behind_link(const std::string& path) {
  return std::filesystem::is_symlink(path) ? std::filesystem::canonical(path).string() : path;
}

// The parts of a split set have other names than the one that was given.
void require_free_for_copy(const Checkpoint& gguf, const std::string& path, const std::string& output,
                           bool overwrite) {
  for (const WeightFile& file : gguf.files) require_two_places(path, file.source->name());
  if (overwrite && path != output) require_free_or_own_gguf(path);
}

void copy_tensors(const FileCopy& copy, const OutputFile& file, const Monitor& monitor) {
  constexpr std::uint64_t kStepBytes = 8 * kMiB;
  const CheckedFile* checked = as_checkable(*copy.source);
  if (checked != nullptr) checked->start_checking();
  std::vector<std::byte> bytes;
  for (std::size_t i = 0; i < copy.from.size(); ++i) {
    for (std::uint64_t done = 0; done < copy.to[i].bytes; done += bytes.size()) {
      throw_if_cancelled(monitor.cancel);
      bytes.resize(std::min(kStepBytes, copy.to[i].bytes - done));
      if (checked != nullptr) checked->sweep(copy.from[i].offset + done);
      copy.source->read(copy.from[i].offset + done, bytes);
      file.write(copy.to[i].offset + done, bytes);
    }
  }
  if (checked != nullptr) checked->finish_checking();
  file.write(0, std::as_bytes(std::span(copy.header.bytes)));
}

}  // namespace

std::vector<RewrittenFile> rewrite_header(const Checkpoint& gguf, const Metadata& metadata,
                                          const std::string& output, bool overwrite, const Monitor& monitor) {
  const std::string& name = gguf.files.front().source->name();
  if (gguf.is_big_endian)
    fail("{} is big-endian, which weigh does not write. Start from the original.", name);
  std::vector<FileCopy> copies;
  std::vector<PlannedFile> planned;
  for (std::size_t part = 0; part < (output.empty() ? 1 : gguf.files.size()); ++part) {
    const Checkpoint own = read_gguf(gguf.files[part]);
    if (std::ranges::count(own.tensors, DType::kUnknown, &StoredTensor::type) > 0)
      fail(
          "{} has tensors of a type that weigh does not know, so it cannot copy them. Use llama.cpp's "
          "gguf-new-metadata.",
          name);
    FileCopy& copy = copies.emplace_back(
        FileCopy{gguf.files[part].source.get(),
                 output.empty() ? behind_link(name) : part_path(output, part, gguf.files.size()), own.tensors,
                 own.tensors});
    copy.header = write_gguf_header(part == 0 ? metadata : own.metadata, copy.to);
    if (!output.empty()) require_free_for_copy(gguf, copy.path, output, overwrite);
    planned.push_back({copy.path, copy.header.file_bytes});
  }
  overwrite |= output.empty();
  require_room_for(planned, overwrite);
  std::list<OutputFile> files;
  std::vector<RewrittenFile> written;
  for (const FileCopy& copy : copies) {
    const OutputFile& file = files.emplace_back(copy.path, copy.header.file_bytes, overwrite);
    if (output.empty()) copy_attributes(copy.path, partial_path_of(copy.path), /*is_whole=*/false);
    copy_tensors(copy, file, monitor);
    written.push_back({copy.path, copy.header.file_bytes});
  }
  if (output.empty()) {
    const FileCopy& copy = copies.front();
    copy_attributes(copy.path, partial_path_of(copy.path), /*is_whole=*/true);
    // After the wait for the disk, so that next to no time is left for another writer.
    copy.source->require_unchanged();
  }
  for (OutputFile& file : files) file.commit();
  return written;
}

}  // namespace weigh
