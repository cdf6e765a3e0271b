// The front matter of a model's README.md, as the Hub reads it.
#pragma once

#include <string>
#include <vector>

#include "base/io/byte_source.h"

namespace weigh {

// What the card leaves out is empty.
struct ModelCard {
  std::string license;
  std::string license_name;
  std::string license_link;
  std::string pipeline_tag;
  std::vector<std::string> base_models;
  std::vector<std::string> tags;
  std::vector<std::string> languages;
};

// Throws for front matter that is not YAML.
ModelCard read_model_card(const ByteSource& source);

// With its two lines of dashes, for a repository of quants of `card`'s base models.
std::string quant_front_matter(const ModelCard& card);

}  // namespace weigh
