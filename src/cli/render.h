// Each command's result as text for people.
#pragma once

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

void render(const InspectReport& report);
void render(const CheckReport& report);
void render(const DiffReport& report);
void render(const ProfilesReport& report);
void render(const FitReport& report);
void render(const GpusReport& report);
void render(const QuantizeReport& report);
void render(const EvalReport& report);
void render(const PickReport& report);
void render(const CalibrateReport& report);
void render(const EditReport& report);
void render(const PublishReport& report);
void render(const CacheReport& report);

}  // namespace weigh
