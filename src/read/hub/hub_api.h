// The questions that can be put to the Hub, or to a mirror of it, about one repository.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "base/io/file_set.h"
#include "base/io/remote_file.h"
#include "read/hub/address.h"

namespace weigh {

using Listing = std::optional<std::vector<FileEntry>>;

// At 1,000 files a page, ten times what the Hub lets a repository hold.
inline constexpr int kMaxListingPages = 1000;

struct HubApi {
  std::string endpoint;  // may hold a password: not for messages
  HubAddress address;    // with a revision
  std::shared_ptr<const Server> server;
  bool is_patient = true;  // waits and asks again after a failure
};

struct Resolution {
  std::string commit;  // empty when the server does not say
  Listing listing;     // of that commit, if it came with the same reply
  bool path_is_file = false;
  std::string outage;  // why there is no answer, if the Hub is unreachable, failing or rate limiting
};

// Makes no request. A `timeout` replaces the user's, for a question that can go unanswered.
HubApi connect_to_hub(HubAddress address, const Url& endpoint, const NetworkHooks& hooks,
                      std::optional<std::chrono::seconds> timeout = std::nullopt);

// The reply to /api/`route`. Missing unless that is JSON.
JsonNode ask_api(const HubApi& hub, const std::string& route);

std::string file_url(const HubApi& hub, const std::string& revision, const std::string& path);

// One request on the Hub itself, a few on a mirror without the API. Throws if the repository or the
// revision is not there. With `has_fallback`, an outage is reported at once rather than waited out.
Resolution resolve_revision(HubApi hub, bool has_fallback);

// `text` if it is a whole commit hash; otherwise empty.
std::string as_commit(const std::string& text);

// Every file of the repository, in the server's order. Empty when the server cannot list them.
Listing list_repository(const HubApi& hub, const std::string& revision);

// How a server that lists no hashes gives that of a large file. Both are empty if it does not.
std::string ask_for_linked_etag(const HubApi& hub, const std::string& url);
std::string sha256_in(const std::string& etag);

}  // namespace weigh
