// Gives a model one chat template for every chat. llama-server and transformers would otherwise go on using
// its second one for chats with tools.
#pragma once

#include <string>
#include <vector>

#include "plan/recipe/output.h"
#include "read/formats/metadata.h"

namespace weigh {

void replace_chat_template(const std::string& text, Metadata& metadata, std::vector<std::string>& warnings);
void replace_chat_template(const std::string& text, SmallFiles& files, std::vector<std::string>& warnings);

}  // namespace weigh
