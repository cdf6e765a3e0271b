#include "report/eval.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "eval/chat_api.h"
#include "eval/judge.h"
#include "report/progress.h"
#include "source/source.h"
#include "source/weights.h"

namespace weigh {

EvalReport evaluate(const EvalRequest& asked) {
  const EvalRequest request = with_one_monitor(asked);
  if (request.candidates.empty()) fail_usage("no candidate is given. Name one after the baseline.");
  Judge judge(request.measure, request.run, request.monitor);
  const auto open = [&](const SourceRequest& name, const std::string& adapter) {
    if (!is_api_address(name.name))
      return Subject{open_weights(name, {.adapter = adapter, .monitor = request.monitor})};
    if (!adapter.empty()) fail_usage("--lora cannot change a server. Name the baseline's weights.");
    if (request.measure.checks.empty())
      fail_usage("{} is a server, which only answers checks. Add --checks FILE.", api_label(name.name));
    return Subject{std::nullopt, name.name};
  };
  // Every name is opened first, so that a mistyped one costs nothing.
  const Subject baseline = open(request.baseline, request.adapter);
  std::vector<Subject> candidates;
  candidates.reserve(request.candidates.size());
  for (const std::string& name : request.candidates)
    candidates.push_back(open({name, "", request.baseline.network}, ""));

  judge.set_baseline(baseline, std::ranges::any_of(candidates, [](const Subject& subject) {
                       return subject.source.has_value();
                     }));
  for (const Subject& candidate : candidates) judge.measure(candidate);
  return judge.finish();
}

}  // namespace weigh
