// The runs of `quantize` that a repository takes.
#pragma once

#include <string>
#include <vector>

#include "app/publish/request.h"
#include "read/source/source.h"

namespace weigh {

// Throws a usage Error for a request that no repository can come of.
void check_publish_request(const PublishRequest& request);

// The model's name, in the characters that the Hub and Ollama take.
std::string published_name(const Source& source);

// The named targets in one, and then each size.
std::vector<QuantizeRequest> publishing_steps(const PublishRequest& request, const Source& source);

// The step that writes the ladder, for only some of its targets.
QuantizeRequest with_targets(QuantizeRequest step, const std::vector<std::string>& targets);

// The command that makes the same files. It names no path of this machine.
std::string reproducing_command(const PublishRequest& request, const Source& source,
                                const std::vector<QuantizeRequest>& steps);

}  // namespace weigh
