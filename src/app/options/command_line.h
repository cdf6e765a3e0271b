// The one table of commands and options. The program, the Python package, the man page and the shells'
// completions all come from it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "app/page/view.h"
#include "app/report/cache.h"
#include "app/report/calibrate.h"
#include "app/report/check.h"
#include "app/report/diff.h"
#include "app/report/edit.h"
#include "app/report/eval.h"
#include "app/report/fit.h"
#include "app/report/inspect.h"
#include "app/report/pick.h"
#include "app/report/profiles.h"
#include "app/report/publish.h"
#include "app/report/quantize.h"
#include "base/core/monitor.h"

namespace weigh {

struct HelpRequest {
  std::string text;
};
struct VersionRequest {};
struct GenerateRequest {
  std::string kind;  // "man", or a shell
};

using AnyRequest =
    std::variant<HelpRequest, VersionRequest, GenerateRequest, InspectRequest, CheckRequest, DiffRequest,
                 ViewRequest, FitRequest, QuantizeRequest, CalibrateRequest, EvalRequest, PickRequest,
                 CacheRequest, GpusRequest, ProfilesRequest, EditRequest, PublishRequest>;

struct Invocation {
  AnyRequest request;
  bool as_json = false;
};

// `words` leaves out the program's name. The request reports to `monitor`, and stops when that says so.
// Throws a usage Error.
Invocation parse_command_line(std::vector<std::string> words, const Monitor& monitor = {});

struct OptionSyntax {
  std::vector<std::string> names;  // "-o", "--output"; none for a positional argument
  std::string placeholder;         // empty for a flag
  std::string summary;
  bool is_required = false;
  bool repeats = false;
};

struct CommandSyntax {
  std::vector<std::string> names;  // its own, then any others
  std::string summary;
  std::string example;
  std::vector<OptionSyntax> options;
};

// The program itself, then each command.
std::vector<CommandSyntax> command_syntax();

}  // namespace weigh
