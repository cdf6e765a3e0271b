// The C++ library. Each command is a function from a request to a report, and `to_json` gives what --json
// prints. Failures throw weigh::Error.
#pragma once

#include "core/error.h"
#include "core/units.h"
#include "page/page.h"
#include "page/view.h"
#include "released_names.h"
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
#include "report/tensor.h"
#include "report/version.h"
