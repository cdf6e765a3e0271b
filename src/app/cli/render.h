// Each command's result as text for people.
#pragma once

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
