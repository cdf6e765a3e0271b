#include "base/cache/store.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/cache/sealed_file.h"
#include "base/core/error.h"
#include "base/core/sizes.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

class CacheStore : public testing::Test {
 protected:
  void SetUp() override { ::setenv("WEIGH_CACHE", (folder_.path() / "cache").c_str(), 1); }
  void TearDown() override { ::unsetenv("WEIGH_CACHE"); }

  // Keeps the size and the modification time.
  static void flip(const fs::path& path, std::streamoff offset) {
    const auto time = fs::last_write_time(path);
    std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(byte ^ 1));
    file.close();
    fs::last_write_time(path, time);
  }

 private:
  ScratchFolder folder_;
};

TEST_F(CacheStore, EveryChangedByteAndEveryCutIsAMiss) {
  const fs::path path = cache_path(kResultCache) / "entry";
  write_entry(path, "content");
  const auto size = static_cast<std::streamoff>(fs::file_size(path));
  for (std::streamoff offset = 0; offset < size; ++offset) {
    write_entry(path, "content");
    EXPECT_EQ(read_entry(path), "content");
    flip(path, offset);
    EXPECT_EQ(read_entry(path), std::nullopt);
    flip(path, offset);
    fs::resize_file(path, offset);
    EXPECT_THROW(require_entry(path), Error);
  }
}

TEST_F(CacheStore, AnEntryIsSoundOnlyUnderItsOwnName) {
  const fs::path path = cache_path(kResultCache) / "entry";
  write_entry(path, "");
  fs::copy_file(path, path.parent_path() / "other");
  EXPECT_EQ(read_entry(path), "");
  EXPECT_EQ(read_entry(path.parent_path() / "other"), std::nullopt);
}

TEST_F(CacheStore, ASealBreaksForSmallAndLargeFiles) {
  const fs::path path = cache_path(kModelCache) / "model";
  for (const std::uint64_t size : {kKiB, kGiB + 1}) {
    write_entry(path, "", Lifetime::kScratch);
    fs::resize_file(path, size);
    EXPECT_FALSE(is_sealed(path, {}));
    seal_file(path, {});
    EXPECT_TRUE(is_sealed(path, {}));
    flip(path, 100);
    EXPECT_FALSE(is_sealed(path, {}));
  }
}

}  // namespace
}  // namespace weigh
