// The folder of a plain web address, as a model's files. It cannot be listed.
#pragma once

#include <memory>
#include <string>

#include "base/io/file_set.h"
#include "base/io/http_client.h"
#include "base/io/url.h"

namespace weigh {

// The file that `url` names within its folder; empty when it ends in '/'.
std::string named_file(const Url& url);

// The query of `url`, which may be a signature, goes only with the named file; that file must exist.
std::shared_ptr<FileSet> web_folder(const Url& url, HttpSettings settings);

}  // namespace weigh
