#include "base/io/spool.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "base/core/error.h"
#include "base/io/environment.h"

namespace weigh {
namespace {

[[noreturn]] void fail_to_spool(const std::string& name, int code) {
  fail(
      "cannot read {}: its server ignores Range, and a copy cannot be kept in {} ({}). Set TMPDIR to a "
      "folder with room for it.",
      name, spool_folder(), errno_text(code));
}

std::shared_ptr<Descriptor> create_unnamed_file(const std::string& name) {
  Descriptor file = open_unnamed_file();
  if (!file) fail_to_spool(name, errno);
  return std::make_shared<Descriptor>(std::move(file));
}

DownloadPlan copy_plan(const std::string& name, const std::shared_ptr<Descriptor>& file, std::uint64_t size) {
  const auto append = [name = name, file = file, offset = std::uint64_t{0}](std::string_view bytes) mutable {
    const int code = write_fully(file->get(), offset, std::as_bytes(std::span(bytes)));
    if (code != 0) fail_to_spool(name, code);
    offset += bytes.size();
  };
  return {.traffic = Traffic::kBulk, .range = {0, size}, .sink = append};
}

}  // namespace

// Not /tmp, which is often memory.
std::string spool_folder() {
  const std::string chosen = environment("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

Descriptor open_unnamed_file() {
  std::string path = spool_folder() + "/weigh-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (file) ::unlink(path.c_str());
  return file;
}

Spool::Spool(HttpClient& client, const std::shared_ptr<Route>& route, std::uint64_t size)
    : name_(route->name),
      file_(create_unnamed_file(name_)),
      download_(client, route, copy_plan(name_, file_, size)) {}

bool Spool::read(std::uint64_t offset, std::span<std::byte> out) const {
  if (!download_.wait_for_bytes(offset + out.size())) return false;
  if (const int code = read_fully(file_->get(), offset, out); code != 0) fail_to_spool(name_, code);
  return true;
}

}  // namespace weigh
