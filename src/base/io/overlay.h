// A set of files with some of them replaced, added or hidden.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/io/file_set.h"

namespace weigh {

// A null source hides the file of that path.
std::shared_ptr<FileSet> overlay(std::shared_ptr<FileSet> files, std::map<std::string, SourcePtr> changes);

}  // namespace weigh
