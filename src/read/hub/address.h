// The ways of writing down a place on the Hub.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/io/url.h"

namespace weigh {

struct HubAddress {
  std::string kind = "models";  // or "datasets", "spaces", "kernels"
  std::string repo;             // "owner/name"
  std::string revision;         // empty when not given
  std::string path;             // of a file or folder within; empty for the whole repository
  std::string quant;

  bool operator==(const HubAddress&) const = default;
};

// Reads owner/name[@revision][:quant], hf://[kind/]owner/name[@revision][/path], and the address of a page or
// file on huggingface.co or `endpoint`. Empty for anything else, which includes text that looks like a local
// path. Throws when the text can only mean the Hub but names no repository.
std::optional<HubAddress> parse_hub_address(std::string_view text, const Url& endpoint);

}  // namespace weigh
