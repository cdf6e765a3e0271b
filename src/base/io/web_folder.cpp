#include "base/io/web_folder.h"

#include "base/core/text.h"
#include "base/io/remote_file.h"

namespace weigh {
namespace {

class WebFolder final : public FileSet {
 public:
  WebFolder(const Url& url, HttpSettings settings)
      : url_(url), folder_(url.path.substr(0, url.path.rfind('/'))), name_(url.origin + folder_) {
    // Object stores answer 403 for a file that is not there.
    const auto is_missing = [named = named_file(url)](const std::string& path, const HttpReply& reply) {
      return path != named && (reply.status == 404 || (reply.status == 403 && !named.empty()));
    };
    server_ = std::make_shared<Server>(
        Server{std::make_shared<HttpClient>(std::move(settings)), is_missing,
               [](const HttpReply& reply) { return describe_failure(reply) + quote_server(reply); }});
  }

  const std::string& name() const override { return name_; }
  const std::optional<std::vector<FileEntry>>& list() override { return no_listing_; }
  Transfer transfer() const override { return server_->client->transfer(); }

  std::vector<SourcePtr> open(std::span<const FileRequest> requests) override {
    const std::string named = named_file(url_);
    std::vector<RemoteRequest> remote;
    for (const FileRequest& request : requests) {
      require_inside(*this, request.path);
      const std::string target =
          request.path == named ? url_.path + url_.query : folder_ + '/' + percent_encode_path(request.path);
      remote.push_back({request, {name_ + '/' + printable(request.path), url_.root + target}});
    }
    return open_remote_files(server_, remote);
  }

 private:
  Url url_;
  std::string folder_;
  std::string name_;
  std::shared_ptr<const Server> server_;
  std::optional<std::vector<FileEntry>> no_listing_;
};

}  // namespace

std::string named_file(const Url& url) { return percent_decode(split(url.path, '/').back()); }

std::shared_ptr<FileSet> web_folder(const Url& url, HttpSettings settings) {
  return std::make_shared<WebFolder>(url, std::move(settings));
}

}  // namespace weigh
