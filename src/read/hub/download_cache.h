// Puts files into the Hugging Face cache as the Hub's own client does: the content in blobs/HASH, a link to
// it in snapshots/COMMIT/PATH, and the commit in refs/REVISION.
#pragma once

#include <filesystem>
#include <string>

#include "base/io/byte_source.h"
#include "base/io/file_set.h"

namespace weigh {

struct DownloadCache {
  std::filesystem::path folder;  // of one repository
  std::string commit;

  // Resumes an earlier try if a hash is listed. Throws if the content twice has another hash than the Hub
  // lists. `path` stays inside.
  void keep(const ByteSource& source, const std::string& path, const OnBytes& on_bytes) const;
  void name_commit(const std::string& revision) const;
};

}  // namespace weigh
