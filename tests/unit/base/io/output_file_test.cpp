#include "base/io/output_file.h"

#include <gtest/gtest.h>

#include <iterator>

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(OutputFile, AppearsOnlyOnCommitWithZerosWhereNothingWasWritten) {
  const ScratchFolder folder;
  const fs::path leftover = folder.write("out.weigh-partial", "left by a killed run");
  OutputFile file(folder.path() / "out", 5, /*overwrite=*/false);
  file.write(2, bytes_of("ab"));
  EXPECT_FALSE(fs::exists(folder.path() / "out"));
  file.commit();
  EXPECT_EQ(contents(folder.path() / "out"), std::string("\0\0ab\0", 5));
  EXPECT_FALSE(fs::exists(leftover));
}

TEST(OutputFile, LeavesNothingWithoutCommit) {
  const ScratchFolder folder;
  OutputFile(folder.path() / "out", 2, /*overwrite=*/false).write(0, bytes_of("ab"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(OutputFile, ReplacesOnlyWhenTold) {
  const ScratchFolder folder;
  const fs::path path = folder.write("out", "old");
  EXPECT_TRUE(fails_with([&] { OutputFile(path, 3, false); }, {"already exists", "--force"}));
  OutputFile file(path, 3, /*overwrite=*/true);
  file.write(0, bytes_of("new"));
  EXPECT_EQ(contents(path), "old");
  file.commit();
  EXPECT_EQ(contents(path), "new");
}

TEST(OutputFile, SparesAFileThatAppearedMeanwhile) {
  const ScratchFolder folder;
  OutputFile file(folder.path() / "out", 3, /*overwrite=*/false);
  const fs::path path = folder.write("out", "theirs");
  EXPECT_TRUE(fails_with([&] { file.commit(); }, {"already exists"}));
  EXPECT_EQ(contents(path), "theirs");
}

TEST(OutputFile, RefusesASecondWriterWithoutHarmingTheFirst) {
  const ScratchFolder folder;
  OutputFile first(folder.path() / "out", 2, /*overwrite=*/false);
  first.write(0, bytes_of("ab"));
  EXPECT_TRUE(fails_with([&] { OutputFile(folder.path() / "out", 9, true); }, {"another process"}));
  first.commit();
  EXPECT_EQ(contents(folder.path() / "out"), "ab");
}

TEST(OutputFile, ExplainsWhereItCannotWrite) {
  const ScratchFolder folder;
  EXPECT_TRUE(fails_with([&] { OutputFile(folder.path(), 1, true); }, {"names a folder"}));
  EXPECT_TRUE(
      fails_with([&] { OutputFile(folder.path() / "no/out", 1, true); }, {"does not exist", "mkdir"}));
  EXPECT_TRUE(fails_with([&] { OutputFile(folder.path() / "out", 1ULL << 62, true); }, {"too full", "free"}));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace weigh
