#include "read/hub/hub_api.h"

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/listed_hash.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/hub/refusal.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxApiReplyBytes = 64 * kMiB;
constexpr const char* kCommitHeader = "x-repo-commit";

struct Outage : Error {
  explicit Outage(const std::string& cause) : Error(ErrorKind::kInput, cause) {}
};

Downloaded fetch_metadata(const HubApi& hub, const std::string& url, DownloadPlan plan) {
  plan.traffic = Traffic::kMetadata;
  plan.may_retry = hub.is_patient;
  Downloaded answer = fetch(*hub.server->client, hub.address.repo, url, std::move(plan));
  const HttpReply& reply = answer.reply;
  if (answer.ok || hub.is_patient) return answer;
  if (reply.fault != NetworkFault::kNone)
    throw Outage(fmt::format("{} cannot be reached ({})", reply.origin, reply.fault_text));
  if (is_transient(reply.status)) {
    throw Outage(fmt::format("{} is {} (HTTP {})", reply.origin,
                             reply.status == 429 ? "rate limiting requests" : "failing", reply.status));
  }
  return answer;
}

[[noreturn]] void fail_refused(const HubApi& hub, const HttpReply& reply) {
  fail("cannot read {}: {}", hub.address.repo, hub.server->explain(reply));
}

std::string api_url(const HubApi& hub, std::string_view route, const std::string& revision,
                    std::string_view query) {
  return fmt::format("{}/api/{}/{}/{}/{}?{}", hub.endpoint, hub.address.kind, hub.address.repo, route,
                     percent_encode(revision), query);
}

Downloaded ask(const HubApi& hub, const std::string& url, bool wait_for_server) {
  return fetch_metadata(
      hub, url, {.range = {0, kMaxApiReplyBytes}, .whole_file = true, .wait_for_server = wait_for_server});
}

// Missing unless the reply is JSON: some mirrors answer every unknown route with a web page.
JsonNode json_of(const HubApi& hub, const Downloaded& answer) {
  try {
    return answer.ok ? JsonNode::parse(answer.bytes, "the listing of " + hub.address.repo) : JsonNode();
  } catch (const Error&) {
    return {};
  }
}

// The git id of a large file stands only for its pointer, and the Hub keeps none over 10 MB in git itself.
FileEntry listed_file(std::string path, std::uint64_t size, const JsonNode& sha256, const JsonNode& git_id,
                      bool is_large) {
  constexpr std::uint64_t kMostGitBytes = 10 * kMiB;
  const bool has_id = !is_large && size <= kMostGitBytes && git_id.is_string() && is_git_id(git_id.text());
  return {std::move(path), size, is_sha256(sha256.text_or("")) ? sha256.text() : "",
          has_id ? git_id.text() : ""};
}

Listing siblings_of(const JsonNode& info) {
  if (!info["siblings"].is_array()) return std::nullopt;
  std::vector<FileEntry> files;
  for (const JsonNode& file : info["siblings"].items()) {
    if (!file["size"]) return std::nullopt;  // a mirror that ignores blobs=true
    files.push_back(listed_file(file["rfilename"].text(), file["size"].count(), file["lfs"]["sha256"],
                                file["blobId"], file["lfs"].is_object()));
  }
  return files;
}

// The commit and its files in one reply. If the API is busy, /resolve/ has a limit of its own.
Resolution resolve_by_api(const HubApi& hub) {
  const Downloaded answer =
      ask(hub, api_url(hub, "revision", hub.address.revision, "blobs=true"), /*wait_for_server=*/false);
  const JsonNode info = json_of(hub, answer);
  if (!info.is_object() || !info["sha"].is_string() || as_commit(info["sha"].text()).empty()) return {};
  return {info["sha"].text(), siblings_of(info)};
}

Downloaded probe(const HubApi& hub, const std::string& path) {
  Downloaded answer =
      fetch_metadata(hub, file_url(hub, hub.address.revision, path), {.probe_header = kCommitHeader});
  if (!answer.ok && !is_missing_file(answer.reply)) fail_refused(hub, answer.reply);
  return answer;
}

// The Hub names the commit even for a file that is missing; a mirror may only for one that exists.
Resolution resolve_by_files(const HubApi& hub) {
  const std::string folder = hub.address.path.empty() ? "" : hub.address.path + '/';
  Downloaded answer;
  for (const char* file :
       {"config.json", "model.safetensors.index.json", "model.safetensors", "README.md", ".gitattributes"}) {
    answer = probe(hub, folder + file);
    const std::string commit = as_commit(answer.reply.header(kCommitHeader));
    if (answer.ok || !commit.empty()) return {commit};
  }
  if (answer.reply.header("x-error-code").empty()) fail_refused(hub, answer.reply);
  return {};
}

Resolution ask_for_commit(const HubApi& hub) {
  if (!hub.address.path.empty()) {
    const Downloaded answer = probe(hub, hub.address.path);
    const std::string commit = as_commit(answer.reply.header(kCommitHeader));
    if (answer.ok || !commit.empty()) return {.commit = commit, .path_is_file = answer.ok};
  }
  Resolution resolution = resolve_by_api(hub);
  return resolution.commit.empty() ? resolve_by_files(hub) : std::move(resolution);
}

}  // namespace

std::string as_commit(const std::string& text) { return is_git_id(text) || is_sha256(text) ? text : ""; }

HubApi connect_to_hub(HubAddress address, const Url& endpoint, const NetworkHooks& hooks,
                      std::optional<std::chrono::seconds> timeout) {
  if (address.revision.empty()) address.revision = "main";
  const Token token = find_token();
  HttpSettings settings = anonymous_settings(hooks);
  settings.metadata_timeout = timeout.value_or(settings.metadata_timeout);
  settings.token = token.value;
  settings.token_origins = {"https://huggingface.co", "https://hf.co"};
  const bool withholds = !token.value.empty() && !may_carry_token(endpoint);
  if (!withholds) settings.token_origins.push_back(endpoint.origin);
  // A proxy would take it off this machine.
  settings.reaches_loopback_directly = !token.value.empty();
  Server server{std::make_shared<HttpClient>(std::move(settings)),
                [](const std::string& /*path*/, const HttpReply& reply) { return is_missing_file(reply); },
                [address, endpoint = endpoint, token = token, withholds](const HttpReply& reply) {
                  if (withholds && (reply.status == 401 || reply.status == 403))
                    return fmt::format(
                        "{} refuses access (HTTP {}), and the token in {} is not sent over plain http. Use "
                        "https, or set WEIGH_TOKEN_OVER_HTTP=1 on a network that you trust.",
                        endpoint.origin, reply.status, token.where);
                  return explain_refusal(reply, address, endpoint, token);
                }};
  return {endpoint.root + endpoint.path, std::move(address), std::make_shared<Server>(std::move(server))};
}

JsonNode ask_api(const HubApi& hub, const std::string& route) {
  return json_of(hub, ask(hub, hub.endpoint + "/api/" + route, /*wait_for_server=*/false));
}

std::string file_url(const HubApi& hub, const std::string& revision, const std::string& path) {
  const std::string kind = hub.address.kind == "models" ? "" : hub.address.kind + '/';
  return fmt::format("{}/{}{}/resolve/{}/{}", hub.endpoint, kind, hub.address.repo, percent_encode(revision),
                     percent_encode_path(path));
}

Resolution resolve_revision(HubApi hub, bool has_fallback) {
  hub.is_patient = !has_fallback;
  try {
    Resolution resolution = ask_for_commit(hub);
    if (resolution.commit.empty()) resolution.commit = as_commit(hub.address.revision);
    return resolution;
  } catch (const Outage& outage) {
    return {.outage = outage.what()};
  }
}

Listing list_repository(const HubApi& hub, const std::string& revision) {
  std::vector<FileEntry> files;
  std::optional<std::string> url = api_url(hub, "tree", revision, "recursive=true");
  for (int page = 0; url; ++page) {
    const Downloaded answer = ask(hub, *url, /*wait_for_server=*/true);
    const JsonNode entries = json_of(hub, answer);
    if (!entries.is_array() && page == 0 && answer.reply.status != 429) return std::nullopt;
    if (!answer.ok && is_transient(answer.reply.status)) fail_refused(hub, answer.reply);
    if (page == kMaxListingPages)
      fail("cannot list {}: its files fill more than the limit of {} pages. Name one file.", hub.address.repo,
           format_exact(kMaxListingPages));
    if (!entries.is_array()) {
      fail("cannot list {}: page {} of its files is broken. Try again, or name one file.", hub.address.repo,
           page + 1);
    }
    for (const JsonNode& entry : entries.items()) {
      if (entry["type"].text_or("") != "file") continue;
      files.push_back(listed_file(entry["path"].text(), entry["size"].count(), entry["lfs"]["oid"],
                                  entry["oid"], entry["lfs"].is_object()));
    }
    url = follow_link(answer.url, next_page(answer.reply));
  }
  return files;
}

std::string ask_for_linked_etag(const HubApi& hub, const std::string& url) {
  return fetch_metadata(hub, url, {.probe_header = kLinkedEtagHeader}).linked_etag;
}

std::string sha256_in(const std::string& etag) {
  const std::string tag = replace_all(replace_all(etag, "W/", ""), "\"", "");
  return is_sha256(tag) ? tag : "";
}

}  // namespace weigh
