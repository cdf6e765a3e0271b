// Writes a model's figures as GGUF keys, under its architecture's prefix.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "formats/metadata.h"
#include "model/config.h"

namespace weigh {

class GgufKeys {
 public:
  // `of` must have a family.
  GgufKeys(const Config& of, Metadata& metadata) : config(of), metadata_(metadata) {}

  const Config& config;

  void set(std::string_view key, MetadataValue value);
  void count(std::string_view key, std::uint64_t value);
  void real(std::string_view key, double value);

  // Layers, context, widths and head counts.
  void dimensions(std::uint64_t feed_forward_length);
  // dimensions(), head lengths, the RMS epsilon and the rope base.
  void decoder();
  // Linear and YaRN scaling. Any other kind is refused.
  void rope_scaling();

  // Refuses a config whose `setting` is present and not one of `allowed`, each written as JSON.
  void require(const JsonNode& setting, std::initializer_list<std::string_view> allowed) const;

 private:
  Metadata& metadata_;
};

}  // namespace weigh
