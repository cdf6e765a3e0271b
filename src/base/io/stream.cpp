#include "base/io/stream.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "base/core/sizes.h"
#include "base/io/output_file.h"

namespace weigh {

void stream_file(const ByteSource& source, std::uint64_t start,
                 const std::function<void(std::uint64_t offset, std::span<const std::byte>)>& visit) {
  constexpr std::uint64_t kStepBytes = 8 * kMiB;
  constexpr std::size_t kStepsAhead = 12;
  const auto step_at = [&](std::uint64_t offset) {
    return ByteRange{offset, std::min(kStepBytes, source.size() - offset)};
  };
  std::deque<Lease> ahead;
  std::vector<std::byte> buffer;
  for (std::uint64_t offset = start, asked = start; offset < source.size();
       offset += kStepBytes, ahead.pop_front()) {
    for (; asked < source.size() && ahead.size() < kStepsAhead; asked += kStepBytes)
      ahead.push_back(source.prefetch(step_at(asked)));
    buffer.resize(step_at(offset).length);
    source.read(offset, buffer);
    visit(offset, buffer);
  }
}

void copy_into_file(const ByteSource& source, const std::filesystem::path& path, bool overwrite) {
  OutputFile file(path, source.size(), overwrite);
  stream_file(source, 0,
              [&](std::uint64_t offset, std::span<const std::byte> bytes) { file.write(offset, bytes); });
  file.commit();
}

}  // namespace weigh
