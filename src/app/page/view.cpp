#include "app/page/view.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "app/page/view_parts.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/url.h"
#include "read/source/profiles.h"
#include "read/source/source.h"
#include "read/source/weights.h"

namespace weigh {
namespace {

// Merged, an adapter takes what its base does.
void add_base_and_answers(const ViewRequest& request, std::size_t models, ViewedModel& viewed) try {
  if (std::optional<Source> base = open_base_of(*viewed.contents.source, request.network)) {
    base->label = viewed.contents.source->label;
    viewed.base = std::make_shared<const Source>(*std::move(base));
  }
  add_answers(request, models, viewed);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kCancelled) throw;
  viewed.fit_obstacle = error.what();
}

// A label leaves out the revision and the choice among several files.
std::string address_of(const SourceRequest& request, const Source& source) {
  if (!source.is_revision_named && !source.is_picked) return source.label;
  const std::optional<Url> url = parse_url(request.name);
  return url                                                                   ? url->origin + url->path
         : contains(request.name, "://") && !request.name.starts_with("hf://") ? source.label
                                                                               : request.name;
}

std::string distinct_name(const std::string& wanted, const std::vector<ViewedModel>& others) {
  std::string name = wanted;
  for (int copy = 2; std::ranges::count(others, name, &ViewedModel::name) > 0; ++copy)
    name = fmt::format("{} ({})", wanted, copy);
  return name;
}

}  // namespace

ViewReport view(const ViewRequest& request) {
  if (!request.revision.empty() && request.sources.size() != 1)
    fail_usage("--revision is for a single source. For several, write each as owner/name@revision.");
  std::vector<std::string> names = request.sources;
  if (names.empty()) {
    for (const Profile& profile : all_profiles()) names.emplace_back(profile.name);
  }
  ViewReport report{.date = fmt::format("{:%F}", fmt::gmtime(std::time(nullptr))),
                    .setting = setting_options(request.setting),
                    .output = request.output};
  for (const std::string& name : names) {
    const InspectRequest asked{.source = {name, request.revision, request.network}};
    const Profile* profile = request.sources.empty() || request.names_profiles ? find_profile(name) : nullptr;
    ViewedModel viewed{.contents = inspect_opened(
                           asked, profile != nullptr ? open_profile(*profile) : open_source(asked.source))};
    viewed.name = distinct_name(short_name(*viewed.contents.source), report.models);
    require_apart_from(*viewed.contents.source, request.output);
    viewed.address = address_of(asked.source, *viewed.contents.source);
    add_base_and_answers(request, names.size(), viewed);
    for (const std::string& warning : viewed.contents.warnings)
      report.warnings.push_back(names.size() == 1 ? warning : viewed.name + ": " + warning);
    report.models.push_back(std::move(viewed));
  }
  if (report.output.empty())
    report.output = (names.size() == 1 ? report.models.front().name : "models") + ".html";
  return report;
}

}  // namespace weigh
