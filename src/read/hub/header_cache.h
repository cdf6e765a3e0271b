// What weigh remembers of a repository between runs: commits, listings and the header bytes of files.
//
// Values are sequences of u64 numbers and of strings with their length in front.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/io/byte_source.h"
#include "read/hub/hub_api.h"

namespace weigh {

struct CachedHeader {
  std::optional<std::uint64_t> file_size;       // empty for a file that is known not to exist
  std::map<std::uint64_t, std::string> pieces;  // by offset; none touches another
};

// Never throws: an entry that is damaged is absent, and one that cannot be written is forgotten. Entries
// appear whole, so any number of processes may share the cache.
class HeaderCache {
 public:
  HeaderCache(const Url& endpoint, const HubAddress& address);

  std::string commit_of(const std::string& revision) const;  // empty when not known
  void keep_commit(const std::string& revision, const std::string& commit) const;

  Listing listing(const std::string& commit) const;
  void keep_listing(const std::string& commit, const std::vector<FileEntry>& files) const;

  std::optional<CachedHeader> header(const std::string& commit, const std::string& path) const;
  void keep_header(const std::string& commit, const std::string& path, const CachedHeader& header) const;
  void forget_header(const std::string& commit, const std::string& path) const;

  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& value) const;

 private:
  std::filesystem::path file_of(const std::string& key) const;

  std::string endpoint_;
  std::filesystem::path folder_;
};

// "models--owner--name", as in the cache of the Hub's own client.
std::string cache_name(const HubAddress& address);

}  // namespace weigh
