#include "base/core/text.h"

#include "base/core/json_node.h"
#include "support/errors.h"

namespace weigh {
namespace {

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xff\xe4\xb8"), "\\xff\\xe4\\xb8");
  EXPECT_EQ(printable("вес 权重 é"), "вес 权重 é");
}

TEST(ShellQuote, MakesOneWord) {
  EXPECT_EQ(shell_quote("a/b-1.gguf"), "a/b-1.gguf");
  EXPECT_EQ(shell_quote("it's $HOME"), "'it'\\''s $HOME'");
}

TEST(JsonNode, ReadsWhatPythonWrites) {
  const JsonNode root =
      JsonNode::parse("\xef\xbb\xbf{\"limit\": [0.0, Infinity],\r\n \"n\": 4.0}", "config.json");
  EXPECT_GT(root["limit"].items()[1].real(), 1e308);
  EXPECT_EQ(root["n"].count(), 4U);
}

TEST(JsonNode, NamesTheKeyOfAWrongType) {
  const JsonNode root = JsonNode::parse(R"({"rope": {"factor": "big"}})", "config.json");
  EXPECT_TRUE(fails_with([&] { root["rope"]["factor"].real(); }, {"config.json: rope.factor", "a number"}));
  EXPECT_TRUE(fails_with([&] { root["layers"].count(); }, {"layers is missing"}));
}

TEST(JsonNode, ExplicitNullOverridesADefault) {
  const JsonNode defaults = JsonNode::parse(R"({"window": 4096, "heads": 8})", "defaults");
  const JsonNode merged = JsonNode::parse(R"({"window": null})", "config.json").over(defaults);
  EXPECT_FALSE(merged["window"]);
  EXPECT_EQ(merged["heads"].count(), 8U);
}

TEST(JsonNode, RefusesDeepNesting) {
  EXPECT_TRUE(fails_with([] { JsonNode::parse(std::string(5000, '['), "x.json"); }, {"limit of 100"}));
}

}  // namespace
}  // namespace weigh
