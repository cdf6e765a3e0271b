#include "read/hub/address.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace weigh {
namespace {

std::optional<HubAddress> parse(std::string_view text) {
  return parse_hub_address(text, parse_url("http://mirror.example:8080/hf").value());
}

TEST(HubAddress, ReadsNames) {
  EXPECT_EQ(parse("Qwen/Qwen3-0.6B"), (HubAddress{.repo = "Qwen/Qwen3-0.6B"}));
  EXPECT_EQ(parse("a/b@refs/pr/1:Q4_K_M"),
            (HubAddress{.repo = "a/b", .revision = "refs/pr/1", .quant = "Q4_K_M"}));
  EXPECT_EQ(parse("hf.co/a/b:Q8_0"), (HubAddress{.repo = "a/b", .quant = "Q8_0"}));
}

TEST(HubAddress, ReadsUris) {
  EXPECT_EQ(parse("hf://a/b"), (HubAddress{.repo = "a/b"}));
  EXPECT_EQ(parse("hf://models/a/b@v1/c/d.gguf"), (HubAddress{"models", "a/b", "v1", "c/d.gguf"}));
  EXPECT_EQ(parse("hf://datasets/a/b@refs/pr/7/c"), (HubAddress{"datasets", "a/b", "refs/pr/7", "c"}));
}

TEST(HubAddress, ReadsPastedPages) {
  EXPECT_EQ(parse("https://huggingface.co/a/b/"), (HubAddress{.repo = "a/b"}));
  EXPECT_EQ(parse("https://huggingface.co/a/b.git"), (HubAddress{.repo = "a/b"}));
  EXPECT_EQ(parse("huggingface.co/a/b/tree/refs%2Fpr%2F1/unet"),
            (HubAddress{"models", "a/b", "refs/pr/1", "unet"}));
  EXPECT_EQ(parse("https://huggingface.co/a/b/resolve/main/c%20d.gguf?download=true"),
            (HubAddress{"models", "a/b", "main", "c d.gguf"}));
  EXPECT_EQ(parse("https://huggingface.co/gpt2/blob/main/c.bin"),
            (HubAddress{"models", "gpt2", "main", "c.bin"}));
  EXPECT_EQ(parse("http://mirror.example:8080/hf/a/b/blob/v2/c.gguf"),
            (HubAddress{"models", "a/b", "v2", "c.gguf"}));
}

TEST(HubAddress, LeavesPathsAndOtherServersAlone) {
  for (const char* text :
       {"", "word", "./x", "../x", "/x", "~/x", "x/y.gguf", "x/y.safetensors", "x/y/z", "x y/z",
        "https://example.org/a/b/resolve/main/c.gguf", "https://huggingface.co.example.org/a/b",
        "http://mirror.example:8080/hf/files/c.gguf"}) {
    EXPECT_EQ(parse(text), std::nullopt) << text;
  }
}

TEST(HubAddress, RefusesHubAddressesWithoutARepository) {
  EXPECT_TRUE(fails_with([] { parse("hf://gpt2"); }, {"does not name a repository", "owner/name"}));
  EXPECT_TRUE(fails_with([] { parse("https://huggingface.co/Qwen"); }, {"does not name a repository"}));
}

}  // namespace
}  // namespace weigh
