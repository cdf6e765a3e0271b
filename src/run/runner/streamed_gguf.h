// A GGUF that is stored nowhere: each read converts the rows that it needs from the source.
#pragma once

#include "base/core/monitor.h"
#include "base/io/byte_source.h"
#include "plan/recipe/output.h"
#include "read/model/model.h"

namespace weigh {

// `output` is one GGUF file. The model must outlive the result. Its remote files are first fetched once, to
// check their hashes.
//
// A prefetched range is converted at its first read, and waits in the cache for as long as its lease lives.
SourcePtr stream_gguf(const Model& model, Output output, const Monitor& monitor);

}  // namespace weigh
