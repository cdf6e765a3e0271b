#include "read/hub/locate.h"

#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

TEST(Locate, AFileComesWithTheFolderItWasNamedIn) {
  const ScratchFolder folder;
  folder.write("blobs/1234", "weights");
  folder.write("snapshot/config.json", "{}");
  std::filesystem::create_symlink("../blobs/1234", folder.path() / "snapshot/model.safetensors");
  const Location location = locate((folder.path() / "snapshot/model.safetensors").string(), "");
  EXPECT_EQ(location.file, "model.safetensors");
  EXPECT_EQ(location.files->list()->front().path, "config.json");
  EXPECT_TRUE(location.warnings.empty());
}

TEST(Locate, WarnsThatAFolderHasNoRevision) {
  const ScratchFolder folder;
  const Location location = locate(folder.path().string(), "v1");
  EXPECT_EQ(location.file, "");
  EXPECT_EQ(location.revision, "");
  EXPECT_EQ(location.warnings.size(), 1U);
}

TEST(Locate, ExplainsWhatIsNeitherAPathNorAName) {
  EXPECT_TRUE(fails_with([] { locate("no-such-word", ""); }, {"'no-such-word'", "owner/name"}));
  EXPECT_TRUE(fails_with([] { locate("no/such.gguf", ""); }, {"no file or folder at 'no/such.gguf'"}));
  EXPECT_TRUE(fails_with([] { locate("no/such/file.gguf", ""); }, {"hf://no/such/file.gguf"}));
  EXPECT_TRUE(fails_with([] { locate("s3://bucket/model", ""); }, {"s3://", "https://"}));
}

TEST(Locate, ShowsAnAddressWithoutItsSecrets) {
  const Location location =
      locate("http://me:secret@127.0.0.1:1/m/a%20b.gguf?sig=" + std::string(5000, 'x'), "");
  EXPECT_EQ(location.label, "http://127.0.0.1:1/m/a%20b.gguf");
  EXPECT_EQ(location.file, "a b.gguf");
  EXPECT_EQ(location.files->name(), "http://127.0.0.1:1/m");
  EXPECT_EQ(location.files->transfer().requests, 0U);
}

}  // namespace
}  // namespace weigh
