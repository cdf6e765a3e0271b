#include "base/io/pipe_copy.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <map>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/io/spool.h"

namespace weigh {
namespace {

constexpr std::chrono::seconds kMostWaitForWriter{5};

thread_local int pipe_keepers = 0;
thread_local std::map<std::pair<dev_t, ino_t>, std::shared_ptr<const PipeCopy>> kept_pipes;

[[noreturn]] void fail_to_read_pipe(const std::string& path) {
  fail("cannot read the pipe {}: {}. Save its text as a file.", path, errno_text(errno));
}

[[noreturn]] void fail_to_keep_pipe(const std::string& path, int code) {
  fail("what {} sends cannot be kept in {} ({}). Set TMPDIR to a folder with room for it.", path,
       spool_folder(), errno_text(code));
}

PipeCopy drain_pipe(const std::string& path, std::uint64_t most_bytes, const std::atomic<bool>* cancel) {
  // Without blocking, so that Ctrl-C ends the wait.
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!pipe) fail_to_read_pipe(path);
  PipeCopy copy{open_unnamed_file()};
  if (!copy.file) fail_to_keep_pipe(path, errno);
  std::vector<std::byte> buffer(1 << 16);
  bool has_had_writer = is_inherited_pipe(path);
  const auto start = std::chrono::steady_clock::now();
  for (std::uint64_t size = 0; size <= most_bytes;) {
    throw_if_cancelled(cancel);
    const ssize_t count = ::read(pipe.get(), buffer.data(), buffer.size());
    if (count == 0 && has_had_writer) return copy;
    if (count < 0 && errno != EAGAIN && errno != EINTR) fail_to_read_pipe(path);
    // A writer may take any time once it has opened the pipe, and until then a read gives 0.
    if (count == 0 && std::chrono::steady_clock::now() - start > kMostWaitForWriter)
      fail(
          "no program opened the pipe {} for writing within {} seconds. Start that first, or use <(COMMAND).",
          path, kMostWaitForWriter.count());
    if (count > 0) {
      if (const int code = write_fully(copy.file.get(), size, std::span(buffer).first(count)); code != 0)
        fail_to_keep_pipe(path, code);
      size += count;
    }
    pollfd event{pipe.get(), POLLIN, 0};
    has_had_writer = count > 0 || ::poll(&event, 1, 100) > 0 || has_had_writer;
  }
  copy.is_cut = true;
  return copy;
}

}  // namespace

bool is_inherited_pipe(const std::string& path) {
  return path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

std::shared_ptr<const PipeCopy> copy_pipe(const std::string& path, std::uint64_t most_bytes,
                                          const std::atomic<bool>* cancel) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail_to_read_pipe(path);
  std::shared_ptr<const PipeCopy> unkept;
  std::shared_ptr<const PipeCopy>& copy =
      pipe_keepers > 0 ? kept_pipes[{status.st_dev, status.st_ino}] : unkept;
  if (!copy) copy = std::make_shared<const PipeCopy>(drain_pipe(path, most_bytes, cancel));
  return copy;
}

KeptPipes::KeptPipes() { ++pipe_keepers; }

KeptPipes::~KeptPipes() {
  if (--pipe_keepers == 0) kept_pipes.clear();
}

}  // namespace weigh
