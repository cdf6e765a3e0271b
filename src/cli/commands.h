// Runs each command and prints its result. Each returns the exit status.
#pragma once

#include <cstdint>

#include "report/cache.h"
#include "report/calibrate.h"
#include "report/check.h"
#include "report/diff.h"
#include "report/edit.h"
#include "report/eval.h"
#include "report/fit.h"
#include "report/inspect.h"
#include "report/pick.h"
#include "report/profiles.h"
#include "report/publish.h"
#include "report/quantize.h"

namespace weigh {

enum ExitStatus : std::uint8_t {
  kDone = 0,
  kAnswerIsNo = 1,
  kWrongUsage = 2,
  kBadInput = 3,
  kInterrupted = 130,
};

ExitStatus run_command(const InspectRequest& request, bool as_json);
ExitStatus run_command(const CheckRequest& request, bool as_json);
ExitStatus run_command(const DiffRequest& request, bool as_json);
ExitStatus run_command(const ProfilesRequest& request, bool as_json);
ExitStatus run_command(const GpusRequest& request, bool as_json);
ExitStatus run_command(const FitRequest& request, bool as_json);
ExitStatus run_command(const QuantizeRequest& request, bool as_json);
ExitStatus run_command(const CalibrateRequest& request, bool as_json);
ExitStatus run_command(const EvalRequest& request, bool as_json);
ExitStatus run_command(const PickRequest& request, bool as_json);
ExitStatus run_command(const EditRequest& request, bool as_json);
ExitStatus run_command(const PublishRequest& request, bool as_json);
ExitStatus run_command(const CacheRequest& request, bool as_json);

}  // namespace weigh
