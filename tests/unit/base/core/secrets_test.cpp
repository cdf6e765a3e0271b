#include "base/core/secrets.h"

#include <gtest/gtest.h>

#include "base/core/error.h"

namespace weigh {
namespace {

TEST(Secrets, LeaveEveryAddressOfASentence) {
  EXPECT_EQ(without_secrets("'https://me:p@ss@a.example/x.txt?sig=a/b' is not s3://b/y?k=v. Why?"),
            "'https://a.example/x.txt' is not s3://b/y. Why?");
  for (const char* text : {"hf://owner/name@main/file", "Start it with https:// or http://.", "", "://"})
    EXPECT_EQ(without_secrets(text), text);
  EXPECT_EQ(without_secrets("cannot read http://a/my file.txt?sig=b: no."),
            "cannot read http://a/my file.txt: no.");
  EXPECT_STREQ(Error(ErrorKind::kInput, "no http://a/b?c").what(), "no http://a/b");
}

TEST(Secrets, AreNoPartOfAPublicName) {
  EXPECT_EQ(public_name("https://a.example/my file.txt?sig=a/b"), "my file.txt");
  EXPECT_EQ(public_name("https://me:secret@a.example"), "a.example");
  EXPECT_EQ(public_name("https://a.example/texts/#secret"), "texts");
  EXPECT_EQ(public_name("/home/me/texts/"), "texts");
  EXPECT_EQ(public_name("what?.txt"), "what?.txt");
}

}  // namespace
}  // namespace weigh
