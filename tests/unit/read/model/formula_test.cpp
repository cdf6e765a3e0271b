#include "read/model/formula.h"

#include <gtest/gtest.h>

#include "read/families/common/interpret.h"

namespace weigh {
namespace {

TEST(Formula, AModelWithoutAttentionNeedsNoHeads) {
  const Config config = read_config(JsonNode::parse(
      R"({"model_type": "mamba", "hidden_size": 8, "num_hidden_layers": 2, "vocab_size": 16})",
      "config.json"));
  Formula formula(config);
  formula.each_layer("layers", [&](std::uint64_t) { formula.linear("mixer.in_proj", 32, formula.hidden); });
  const std::vector<StoredTensor> tensors = formula.take();
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[1].name, "layers.1.mixer.in_proj.weight");
}

}  // namespace
}  // namespace weigh
