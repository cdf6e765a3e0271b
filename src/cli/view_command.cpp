#include "cli/view_command.h"

#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "cli/terminal.h"
#include "core/units.h"
#include "io/http_client.h"
#include "io/process.h"
#include "page/page.h"

namespace weigh {
namespace {

#ifdef __APPLE__
constexpr const char* kSystemOpener = "open";
#else
constexpr const char* kSystemOpener = "xdg-open";
#endif

// Returns false if there is nothing to open it with.
bool open_in_browser(const std::filesystem::path& page) {
  std::error_code ignored;
  for (const std::string& name : {environment("BROWSER"), std::string(kSystemOpener)}) {
    // find_program leaves an absolute path as it is.
    const std::filesystem::path opener = find_program(name);
    if (!std::filesystem::is_regular_file(opener, ignored)) continue;
    // In the background, since a browser that was not running yet returns only when it is closed.
    Process({"/bin/sh", "-c", R"("$0" "$1" &)", opener, std::filesystem::absolute(page)}, "/dev/null").wait();
    return true;
  }
  return false;
}

}  // namespace

ExitStatus run_command(const ViewRequest& request, bool as_json) {
  ViewReport report = view(request);
  const std::string json = to_json(report);
  const std::string page = models_page(json);
  if (!as_json || !request.output.empty()) write_page(report.output, page, request.overwrite);
  if (as_json) {
    print_verbatim(json);
  } else {
    print_line(fmt::format("Wrote {} ({}, {})", report.output, counted(report.models.size(), "model"),
                           format_bytes(page.size())));
  }
  finish_printing();
  if (!as_json && request.output.empty() && !open_in_browser(report.output))
    report.warnings.emplace_back("No browser was found. Open the file yourself, or name one in BROWSER.");
  print_warnings(report.warnings);
  return kDone;
}

}  // namespace weigh
