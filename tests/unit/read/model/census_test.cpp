#include "read/model/census.h"

#include "read/families/common/interpret.h"
#include "support/errors.h"

namespace weigh {
namespace {

Census census_of(std::string_view config, const std::vector<std::pair<std::string, Shape>>& tensors) {
  Checkpoint checkpoint;
  checkpoint.config = JsonNode::parse(config, "config.json");
  for (const auto& [name, shape] : tensors) {
    checkpoint.tensors.push_back(
        {.name = name, .shape = shape, .type = DType::kBF16, .bytes = 2 * element_count(shape)});
  }
  return take_census(interpret(std::move(checkpoint)));
}

TEST(Census, AnUnknownTensorKeepsItsName) {
  const Census census = census_of("{}", {{"mystery.weight", {4, 4}}});
  EXPECT_EQ(census.groups, (std::vector<NamedTally>{{"other:mystery.weight", {16, 32, 1}}}));
}

TEST(Census, AStoredTiedHeadIsBytesOnly) {
  const Census census = census_of(R"({"tie_word_embeddings": true})",
                                  {{"model.embed_tokens.weight", {8, 4}}, {"lm_head.weight", {8, 4}}});
  EXPECT_EQ(census.parameters.total, 32U);
  EXPECT_EQ(census.bytes, 128U);
}

TEST(Census, ActiveLeavesOutUnusedExpertsAndMtp) {
  const Census census = census_of(R"({"num_experts": 8, "num_experts_per_tok": 2, "num_hidden_layers": 1})",
                                  {{"model.layers.0.mlp.experts.down_proj", {8, 5, 5}},
                                   {"model.layers.0.mlp.gate.weight", {8, 5}},
                                   {"model.layers.1.eh_proj.weight", {20, 10}}});
  EXPECT_EQ(census.parameters.backbone, 240U);
  EXPECT_EQ(census.parameters.active, 90U);
  EXPECT_EQ(census.parameters.mtp, 200U);
}

TEST(Config, AnAbsurdLayerCountIsRefusedAtOnce) {
  EXPECT_TRUE(fails_with([] { census_of(R"({"num_hidden_layers": 4000000000})", {}); }, {"limit of 10,000"}));
}

}  // namespace
}  // namespace weigh
