#include "base/io/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/environment.h"
#include "base/io/http_client.h"

extern "C" char** environ;  // macOS does not declare it

namespace weigh {
namespace {

// Beyond it, closing each would take longer than the work.
constexpr int kMostClosedFiles = 4096;

// Leaves the child of a fork with `channel` as its standard input, and nothing else of its parent's.
void disown(int channel) {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  // The parent decides what Ctrl-C means.
  std::signal(SIGINT, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::dup2(channel, STDIN_FILENO);
  for (int number = STDOUT_FILENO; number < kMostClosedFiles; ++number) ::close(number);
  ::dup2(::open("/dev/null", O_WRONLY), STDERR_FILENO);
}

}  // namespace

Descriptor Process::open_channel(const std::string& name) {
  // A socket, since writing to a dead pipe would raise SIGPIPE.
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    fail("cannot start {}: {}. Close other programs.", name, errno_text(errno));
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  channel_ = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

Process::Process(const std::function<void(int channel)>& work) {
  const Descriptor theirs = open_channel("a process");
  id_ = ::fork();
  if (id_ < 0) fail("cannot start a process: {}. Close other programs.", errno_text(errno));
  if (id_ > 0) return;
  // The child must never return into its parent's code, nor run what that does at its exit.
  try {
    disown(theirs.get());
    work(STDIN_FILENO);
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(0);
}

Process::Process(const std::vector<std::string>& command, const std::filesystem::path& log) {
  const Descriptor theirs = open_channel(command.front());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  if (log.empty()) {
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  const int code = ::posix_spawnp(&id_, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail("cannot start {}: {}. Check that it is installed.", command.front(), errno_text(code));
}

Process::~Process() {
  if (has_ended()) return;
  ::kill(id_, SIGKILL);
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

bool Process::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(channel_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    bytes = bytes.subspan(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool Process::read(std::span<std::byte> out, const std::atomic<bool>* cancel) const {
  while (!out.empty()) {
    pollfd waiting{channel_.get(), POLLIN, 0};
    const bool is_ready = ::poll(&waiting, 1, 100) > 0;
    throw_if_cancelled(cancel);
    if (!is_ready) continue;
    const ssize_t received = ::read(channel_.get(), out.data(), out.size());
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    out = out.subspan(std::max<ssize_t>(received, 0));
  }
  return true;
}

std::string Process::read_to_end() const {
  std::string text;
  for (std::byte byte{}; read({&byte, 1});) text += static_cast<char>(byte);
  return text;
}

bool Process::has_ended() {
  if (int status = 0; !status_ && ::waitpid(id_, &status, WNOHANG) != 0) status_ = status;
  return status_.has_value();
}

std::string Process::wait() {
  for (int status = 0; !status_;) {
    if (::waitpid(id_, &status, 0) > 0 || errno != EINTR) status_ = status;
  }
  const int status = *status_;
  if (WIFSIGNALED(status))
    return fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status));
}

std::filesystem::path find_program(const std::string& name) {
  const std::string folders = environment("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    std::filesystem::path path = std::filesystem::path(folder) / name;
    if (!folder.empty() && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

}  // namespace weigh
