#include "app/cli/arguments.h"

#include <cstdio>
#include <utility>
#include <variant>

#include "app/cli/about.h"
#include "app/cli/commands.h"
#include "app/cli/interrupt.h"
#include "app/cli/progress_bar.h"
#include "app/cli/terminal.h"
#include "app/cli/view_command.h"
#include "app/options/command_line.h"
#include "base/core/error.h"

namespace weigh {
namespace {

ExitStatus parse_and_run(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    std::fputs(std::get<HelpRequest>(parse_command_line({"--help"}).request).text.c_str(), stderr);
    return kWrongUsage;
  }
  const Invocation invocation =
      parse_command_line(std::move(arguments), {.cancel = interrupt_flag(), .on_event = show_progress});
  try {
    return std::visit([&](const auto& request) { return run_command(request, invocation.as_json); },
                      invocation.request);
  } catch (...) {
    clear_progress();
    throw;
  }
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  try {
    return parse_and_run(std::move(arguments));
  } catch (const Error& error) {
    print_note("weigh", error.what());
    return error.kind() == ErrorKind::kUsage        ? kWrongUsage
           : error.kind() == ErrorKind::kCancelled  ? kInterrupted
           : error.kind() == ErrorKind::kAnswerIsNo ? kAnswerIsNo
                                                    : kBadInput;
  } catch (const std::bad_alloc&) {
    print_note("weigh", "out of memory. Close other programs, or use a machine with more.");
  } catch (const std::exception& error) {
    print_note("weigh", error.what());
  }
  return kBadInput;
}

}  // namespace weigh
