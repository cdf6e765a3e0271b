#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/io/local_file.h"
#include "base/io/local_folder.h"
#include "base/io/memory_source.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::string read_text(const SourcePtr& source, std::uint64_t offset, std::size_t length) {
  std::string text(length, '\0');
  source->read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::vector<std::string> listed_paths(const fs::path& folder) {
  const auto files = local_folder(folder);
  std::vector<std::string> paths;
  for (const FileEntry& entry : *files->list()) paths.push_back(entry.path);
  return paths;
}

TEST(ByteSource, ReadsByOffsetAndRefusesToPassTheEnd) {
  const ScratchFolder folder;
  for (const SourcePtr& source :
       {memory_source("a.bin", "abcdef"), open_local_file(folder.write("a.bin", "abcdef"))}) {
    EXPECT_EQ(read_text(source, 2, 4), "cdef");
    EXPECT_EQ(read_text(source, 6, 0), "");
    EXPECT_TRUE(fails_with([&] { read_text(source, 2, 5); }, {"a.bin", "truncated", "6 bytes"}));
    EXPECT_TRUE(fails_with([&] { read_text(source, UINT64_MAX, 2); }, {"truncated"}));
  }
}

TEST(LocalFile, NamesWhatIsNotAnOrdinaryFile) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder.path() / "fifo").c_str(), 0600), 0);
  fs::create_symlink("../blobs/gone", folder.path() / "link");
  EXPECT_EQ(open_local_file(folder.path() / "absent"), nullptr);
  EXPECT_TRUE(fails_with([&] { open_local_file(folder.path() / "fifo"); }, {"fifo", "is a pipe"}));
  EXPECT_TRUE(fails_with([&] { open_local_file(folder.path() / "link"); }, {"link to ../blobs/gone"}));
  EXPECT_TRUE(fails_with([&] { open_local_file(folder.path()); }, {"is a folder"}));
  EXPECT_TRUE(fails_with([] { open_local_file("/dev/null"); }, {"device"}));
}

TEST(LocalFile, NoticesShrinking) {
  const ScratchFolder folder;
  const SourcePtr source = open_local_file(folder.write("a", "abcdef"));
  fs::resize_file(folder.path() / "a", 2);
  EXPECT_TRUE(fails_with([&] { read_text(source, 0, 6); }, {"changed while"}));
}

TEST(LocalFolder, ListsThroughLinksWithoutHiddenNamesOrLoops) {
  const ScratchFolder folder;
  folder.write("blobs/1234", "weights");
  folder.write("snapshot/unet/config.json", "{}");
  folder.write("snapshot/.git/config", "");
  folder.write("snapshot/._model.safetensors", "");
  fs::create_symlink("../blobs/1234", folder.path() / "snapshot/model.safetensors");
  fs::create_directory_symlink("..", folder.path() / "snapshot/unet/loop");
  EXPECT_EQ(listed_paths(folder.path() / "snapshot"),
            (std::vector<std::string>{"model.safetensors", "unet/config.json"}));
  EXPECT_EQ(local_folder(folder.path() / "snapshot")->list()->front().size, 7U);
}

TEST(LocalFolder, StopsAtTheDepthLimit) {
  const ScratchFolder folder;
  folder.write("1/2/3/4/5/6/near", "");
  folder.write("1/2/3/4/5/6/7/far", "");
  EXPECT_EQ(listed_paths(folder.path()), std::vector<std::string>{"1/2/3/4/5/6/near"});
}

TEST(LocalFolder, RefusesPathsThatLeaveIt) {
  const ScratchFolder folder;
  const std::string outside = folder.write("outside", "x").string();
  folder.write("model/config.json", "{}");
  for (const std::string& path : {std::string("../outside"), std::string("a/../../outside"), outside}) {
    const std::vector<FileRequest> requests = {{path}};
    EXPECT_TRUE(
        fails_with([&] { local_folder(folder.path() / "model")->open(requests); }, {"outside the model"}));
  }
}

TEST(LocalFolder, OpensMoreShardsThanThereAreDescriptors) {
  const ScratchFolder folder;
  std::vector<FileRequest> requests;
  for (int shard = 1000; shard < 1400; ++shard) {
    requests.push_back({std::to_string(shard)});
    folder.write(requests.back().path, requests.back().path);
  }
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit tight{128, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &tight), 0);
  const std::vector<SourcePtr> sources = local_folder(folder.path())->open(requests);
  for (std::size_t i = 0; i < sources.size(); ++i) EXPECT_EQ(read_text(sources[i], 0, 4), requests[i].path);
  ::setrlimit(RLIMIT_NOFILE, &usual);
}

}  // namespace
}  // namespace weigh
