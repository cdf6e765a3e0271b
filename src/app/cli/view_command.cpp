#include "app/cli/view_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "app/cli/interrupt.h"
#include "app/cli/terminal.h"
#include "app/page/page.h"
#include "app/server/server.h"
#include "base/core/error.h"
#include "base/core/units.h"
#include "base/io/environment.h"
#include "base/io/http_client.h"
#include "base/io/process.h"

namespace weigh {
namespace {

#ifdef __APPLE__
constexpr const char* kSystemOpener = "open";
#else
constexpr const char* kSystemOpener = "xdg-open";
#endif

// Returns false if there is nothing to open it with.
bool open_in_browser(const std::string& address) {
  std::error_code ignored;
  for (const std::string& name : {environment("BROWSER"), std::string(kSystemOpener)}) {
    // find_program leaves an absolute path as it is.
    const std::filesystem::path opener = find_program(name);
    if (!std::filesystem::is_regular_file(opener, ignored)) continue;
    // In the background, since a browser that was not running yet returns only when it is closed.
    Process({"/bin/sh", "-c", R"("$0" "$1" &)", opener, address}, "/dev/null").wait();
    return true;
  }
  return false;
}

// Every user of the machine can read a program's arguments. So the browser gets a file that only this user
// can read, and that leads on to the address with the key.
class PrivateLink {
 public:
  explicit PrivateLink(const std::string& address) {
    std::error_code ignored;
    std::string folder = std::filesystem::temp_directory_path(ignored) / "weigh-XXXXXX";
    if (::mkdtemp(folder.data()) == nullptr) return;
    folder_ = std::filesystem::absolute(folder);
    std::ofstream(file()) << fmt::format(
        R"(<!doctype html><meta http-equiv="refresh" content="0;url={0}"><a href="{0}">weigh</a>)", address);
  }
  PrivateLink(const PrivateLink&) = delete;
  PrivateLink& operator=(const PrivateLink&) = delete;
  ~PrivateLink() {
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  bool open() const { return !folder_.empty() && open_in_browser(file()); }

 private:
  std::filesystem::path file() const { return folder_ / "open.html"; }

  std::filesystem::path folder_;
};

ExitStatus serve(const ViewRequest& request) {
  const ViewReport report = view(request);
  catch_interrupts();
  std::optional<PrivateLink> link;
  serve_page(live_page(to_json(report)), request.port, *interrupt_flag(), [&](const std::string& address) {
    print_line(address);
    finish_printing();
    print_warnings(report.warnings);
    print_note("weigh", link.emplace(address).open()
                            ? "serving until Ctrl-C."
                            : "open that address in a browser. Ctrl-C stops the server.");
  });
  return kDone;
}

}  // namespace

ExitStatus run_command(const ViewRequest& request, bool as_json) {
  if (request.serves && as_json) fail_usage("--serve prints an address, not JSON. Leave out one of the two.");
  if (request.serves) return serve(request);
  ViewReport report = view(request);
  const std::string data = to_json(report);
  const std::string page = models_page(data);
  if (!as_json || !request.output.empty()) write_page(report.output, page, request.overwrite);
  if (as_json) {
    print_verbatim(data);
  } else {
    print_line(fmt::format("Wrote {} ({}, {})", report.output, counted(report.models.size(), "model"),
                           format_bytes(page.size())));
  }
  finish_printing();
  if (!as_json && request.output.empty() && !open_in_browser(std::filesystem::absolute(report.output)))
    report.warnings.emplace_back("No browser was found. Open the file yourself, or name one in BROWSER.");
  print_warnings(report.warnings);
  return kDone;
}

}  // namespace weigh
