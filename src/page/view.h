// weigh view: all that the page shows of some models. The page only adds and compares these terms.
#pragma once

#include <string>
#include <vector>

#include "io/network_hooks.h"
#include "report/fit.h"
#include "report/inspect.h"

namespace weigh {

struct ViewRequest {
  std::vector<std::string> sources;  // none for the built-in profiles
  std::string revision;              // of the one source
  NetworkHooks network;
  std::string output;  // optional
  bool overwrite = false;
};

struct ViewedModel {
  std::string name;  // short, and unlike the others'
  InspectReport contents;
  std::vector<ModelFit> fits;  // for each runtime that can load it; only their quants are of use
  std::string fit_obstacle;    // why there are none, as a sentence
};

struct ViewReport {
  std::string date;  // on which the models were read, in UTC
  std::vector<ViewedModel> models;
  std::string output;  // the request's, or a name from the models'
  std::vector<std::string> warnings;
};

ViewReport view(const ViewRequest& request);
// On one line, as it goes into the page. src/page/web/types.js describes it.
std::string to_json(const ViewReport& report);

}  // namespace weigh
