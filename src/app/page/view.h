// weigh view: all that the page shows of some models.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "app/report/fit.h"
#include "app/report/inspect.h"
#include "base/io/network_hooks.h"

namespace weigh {

struct ViewRequest {
  std::vector<std::string> sources;  // none for the built-in profiles
  std::string revision;              // of the one source
  NetworkHooks network;
  std::string output;  // optional
  bool overwrite = false;
  bool serves = false;          // only the program does
  std::uint16_t port = 0;       // zero for any free one
  bool names_profiles = false;  // even where there are folders of those names
};

struct ViewedModel {
  std::string name;  // short, and unlike the others'
  InspectReport contents;
  std::vector<ModelFit> fits;           // for each runtime that can load it; only their quants are of use
  std::string fit_obstacle;             // why there are none, as a sentence
  std::vector<ModelFit> launched_fits;  // for Ollama and LM Studio
  std::string address;                  // opens the same weights again, but has no secret
  std::shared_ptr<const Source> base;   // of an adapter, under the adapter's label

  const Source& planned() const { return base ? *base : *contents.source; }
};

struct ViewReport {
  std::string date;  // on which the models were read, in UTC
  std::vector<ViewedModel> models;
  std::string output;  // the request's, or a name from the models'
  std::vector<std::string> warnings;
};

ViewReport view(const ViewRequest& request);
// On one line. src/app/page/web/types.js describes what the page reads of it.
std::string to_json(const ViewReport& report);
// That part alone.
std::string page_data(const ViewReport& report);

}  // namespace weigh
