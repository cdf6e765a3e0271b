// Runs each command and prints its result. Each returns the exit status.
#pragma once

#include <cstdint>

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
