// Lets an adapter's tokenizer, chat template and stop tokens win over its base's.
#pragma once

#include "read/adapter/adapter.h"
#include "read/source/source.h"

namespace weigh {

// Says so in the source's warnings.
void take_adapter_files(Source& source, const Adapter& adapter);

}  // namespace weigh
