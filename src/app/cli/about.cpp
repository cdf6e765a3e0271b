#include "app/cli/about.h"

#include "app/cli/completions.h"
#include "app/cli/man_page.h"
#include "app/cli/terminal.h"
#include "app/report/version.h"
#include "base/core/error.h"

namespace weigh {
namespace {

ExitStatus print_all(std::string_view text) {
  print_verbatim(text);
  finish_printing();
  return kDone;
}

}  // namespace

ExitStatus run_command(const HelpRequest& request, bool /*as_json*/) { return print_all(request.text); }

ExitStatus run_command(const VersionRequest& /*request*/, bool /*as_json*/) {
  const VersionReport report = describe_version();
  print_line("weigh " + report.version);
  print_line("SIMD: " + report.simd);
  print_line(report.engine.empty()
                 ? "Engine: none (eval, pick and calibration need one; see weigh-build-engine)"
                 : fmt::format("Engine: {} ({})", report.engine, report.engine_build));
  finish_printing();
  return kDone;
}

ExitStatus run_command(const GenerateRequest& request, bool /*as_json*/) {
  const std::vector<CommandSyntax> syntax = command_syntax();
  if (request.kind == "man") return print_all(man_page(syntax));
  if (request.kind == "bash") return print_all(bash_completions(syntax));
  if (request.kind == "zsh") return print_all(zsh_completions(syntax));
  if (request.kind == "fish") return print_all(fish_completions(syntax));
  fail_usage("weigh cannot generate '{}'. Choose from man, bash, zsh, fish.", request.kind);
}

}  // namespace weigh
