// The C++ library. Each command is a function from a request to a report, and `to_json` gives what --json
// prints. Failures throw weigh::Error.
#pragma once

#include "app/page/page.h"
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
#include "app/report/tensor.h"
#include "app/report/version.h"
#include "base/core/error.h"
#include "base/core/units.h"
