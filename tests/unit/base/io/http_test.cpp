#include <gtest/gtest.h>

#include "base/io/http_reply.h"
#include "base/io/url.h"

namespace weigh {
namespace {

TEST(Url, OriginHoldsNoPasswordAndNoUsualPort) {
  const Url url = parse_url("HTTPS://me:secret@Example.org:443/a%20b/c.gguf?sig=1#top").value();
  EXPECT_EQ(url.origin, "https://example.org");
  EXPECT_EQ(url.root, "https://me:secret@example.org");
  EXPECT_EQ(url.path, "/a%20b/c.gguf");
  EXPECT_EQ(url.query, "?sig=1");
  EXPECT_EQ(parse_url("http://example.org:8080")->origin, "http://example.org:8080");
}

TEST(Url, LinksLeadOnlyToTheWeb) {
  const std::string base = "https://example.org/a/b?old=1";
  EXPECT_EQ(follow_link(base, "/c?new=1"), "https://example.org/c?new=1");
  EXPECT_EQ(follow_link(base, "c"), "https://example.org/a/c");
  EXPECT_EQ(follow_link(base, "https://cdn.example.org/x/../y?b=%2a&a=~"),
            "https://cdn.example.org/x/../y?b=%2a&a=~");
  EXPECT_EQ(follow_link(base, "file:///model.gguf"), std::nullopt);
  EXPECT_EQ(follow_link(base, ""), std::nullopt);
}

TEST(Url, NamesStayOnePartOfThePath) {
  EXPECT_EQ(percent_encode("refs/pr/1"), "refs%2Fpr%2F1");
  EXPECT_EQ(percent_encode_path("a b/c?d#%2F\r\n"), "a%20b/c%3Fd%23%252F%0D%0A");
  EXPECT_EQ(percent_decode("a%20b+c"), "a b+c");
}

TEST(HttpReply, WaitsAsTheHubsClientDoes) {
  const HttpReply plain{503};
  const std::vector<std::uint64_t> expected = {1, 2, 4, 8, 8};
  for (int retries = 0; retries < kMaxRetries; ++retries)
    EXPECT_EQ(retry_delay_seconds(plain, retries), expected[retries]);
  EXPECT_EQ(retry_delay_seconds({429, {{"ratelimit", "\"resolvers\";r=0;t=254"}, {"retry-after", "9"}}}, 0),
            255U);
  EXPECT_EQ(retry_delay_seconds({429, {{"ratelimit", "\"resolvers\";r=5;t=254"}, {"retry-after", "9"}}}, 0),
            10U);
  EXPECT_EQ(retry_delay_seconds({429, {{"retry-after", "Wed, 21 Oct 2026 07:28:00 GMT"}}}, 1), 2U);
  EXPECT_GT(retry_delay_seconds({429, {{"retry-after", "18446744073709551615"}}}, 0), kMaxWaitSeconds);
}

TEST(HttpReply, SaysWhichPartOfTheFileCame) {
  const BodyExtent part = body_extent({206, {{"content-range", "bytes 10-19/500000000000"}}}).value();
  EXPECT_EQ(part.offset, 10U);
  EXPECT_EQ(part.file_size, 500'000'000'000U);
  EXPECT_EQ(body_extent({206, {{"content-range", "bytes 10-19/*"}}})->file_size, std::nullopt);
  EXPECT_EQ(body_extent({200, {{"content-length", "7"}}})->file_size, 7U);
  EXPECT_EQ(body_extent({200, {{"content-length", "7"}, {"content-encoding", "gzip"}}})->file_size,
            std::nullopt);
  EXPECT_FALSE(body_extent({206}));
}

TEST(HttpReply, FindsTheNextPage) {
  EXPECT_EQ(next_page({200, {{"link", "<https://h/1>; rel=\"prev\", <https://h/3?c=a,b>; rel=\"next\""}}}),
            "https://h/3?c=a,b");
  EXPECT_EQ(next_page({200, {{"link", "<https://h/1>; rel=\"prev\""}}}), "");
}

}  // namespace
}  // namespace weigh
