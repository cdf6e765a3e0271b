// Finds the members of a zip or zip64 archive without reading their data.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/io/byte_source.h"

namespace weigh {

struct ZipMember {
  ByteRange data;  // as stored; inside the file
  std::uint64_t unpacked_bytes = 0;
  bool is_compressed = false;
  std::string content;  // if it was asked for
};

using ZipMembers = std::map<std::string, ZipMember, std::less<>>;

// Unpacks the members that `wants_content` names, up to kMaxHeaderBytes in all.
ZipMembers read_zip(const ByteSource& source,
                    const std::function<bool(std::string_view name)>& wants_content);

}  // namespace weigh
