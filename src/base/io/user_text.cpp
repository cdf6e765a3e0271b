#include "base/io/user_text.h"

#include <fcntl.h>
#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/descriptor.h"
#include "base/io/pipe_copy.h"

namespace weigh {
namespace {

constexpr unsigned kPieceBytes = 1 << 16;

[[noreturn]] void fail_not_text(const std::string& path, std::string_view start, std::uint64_t line) {
  if (start.starts_with("PAR1") || start.starts_with("ARROW1") || start.starts_with("\xff\xff\xff\xff")) {
    const bool is_parquet = start.starts_with("PAR1");
    fail(
        "{} is {}, which weigh does not read. Convert it: python -c 'import sys, datasets; "
        "datasets.load_dataset(\"{}\", data_files=sys.argv[1], split=\"train\").to_json(\"rows.jsonl\")' {}",
        path, is_parquet ? "Parquet" : "Arrow", is_parquet ? "parquet" : "arrow", shell_quote(path));
  }
  for (const std::string_view magic : {"PK\x03\x04", "\x28\xb5\x2f\xfd", "BZh9",
                                       "\xfd"
                                       "7zXZ"}) {
    if (start.starts_with(magic))
      fail("{} is an archive, or compressed with something other than gzip. Unpack it first.", path);
  }
  fail("{} is not UTF-8 text at line {}. Save it as UTF-8.", path, line);
}

}  // namespace

struct TextReader::State {
  std::string path;
  // zlib passes on whatever is not gzip as it is.
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file{nullptr, ::gzclose};
  std::shared_ptr<const PipeCopy> pipe;
  std::unique_ptr<void, int (*)(iconv_t)> converter{nullptr, ::iconv_close};
  std::string start;   // the file's first bytes
  std::string unread;  // part of a character
  bool is_wide = false;
  bool is_after_return = false;
  bool is_after_skip = false;
  std::uint64_t line = 1;

  // Empty at the end.
  std::string read_bytes() const {
    std::string bytes(kPieceBytes, '\0');
    const int count = ::gzread(file.get(), bytes.data(), kPieceBytes);
    int code = Z_OK;
    ::gzerror(file.get(), &code);
    if (code == Z_ERRNO) fail("cannot read {}: {}. Name a text file.", path, errno_text(errno));
    if (code != Z_OK)
      fail("{} is a gzip file that is damaged or cut short. Download or copy it again.", path);
    bytes.resize(count);
    return bytes;
  }

  std::string decode() {
    std::string text(2 * unread.size(), '\0');
    char* from = unread.data();
    char* to = text.data();
    std::size_t left = unread.size();
    std::size_t room = text.size();
    const bool is_broken = ::iconv(converter.get(), &from, &left, &to, &room) == SIZE_MAX && errno != EINVAL;
    text.resize(text.size() - room);
    unread.erase(0, unread.size() - left);
    line += std::ranges::count(text.substr(0, text.find('\0')), '\n');
    if (is_broken || text.find('\0') != std::string::npos) fail_not_text(path, start, line);
    return text;
  }
};

TextReader::TextReader(std::string path, std::uint64_t most_pipe_bytes, const std::atomic<bool>* cancel)
    : state_(std::make_unique<State>(std::move(path))) {
  State& state = *state_;
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(state.path, absent);
  if (std::filesystem::is_fifo(status)) {
    state.pipe = copy_pipe(state.path, most_pipe_bytes, cancel);
    ::lseek(state.pipe->file.get(), 0, SEEK_SET);
    state.file.reset(::gzdopen(::fcntl(state.pipe->file.get(), F_DUPFD_CLOEXEC, 0), "rb"));
  } else if (std::filesystem::is_other(status)) {
    fail("{} is a device or a socket. Name a text file.", state.path);
  } else {
    state.file.reset(::gzopen(state.path.c_str(), "rbe"));
  }
  if (!state.file) fail("cannot read {}: {}. Name a text file.", state.path, errno_text(errno));
}

TextReader::~TextReader() = default;

std::string TextReader::read() {
  State& state = *state_;
  for (std::string bytes = state.read_bytes(); !bytes.empty(); bytes = state.read_bytes()) {
    if (!state.converter) {
      state.start = bytes.substr(0, 8);
      state.is_wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
      state.converter.reset(::iconv_open("UTF-8", state.is_wide ? "UTF-16" : "UTF-8"));
      if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
    }
    if (std::exchange(state.is_after_skip, false))
      bytes.erase(bytes.begin(),
                  std::ranges::find_if(bytes, [](char byte) { return (byte & 0xc0) != 0x80; }));
    state.unread += bytes;
    std::string text = state.decode();
    if (text.empty()) continue;
    if (std::exchange(state.is_after_return, text.ends_with('\r')) && text.starts_with('\n'))
      text.erase(0, 1);
    if (!text.empty()) return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  }
  if (!state.unread.empty() && !is_cut()) fail_not_text(state.path, state.start, state.line);
  return {};
}

bool TextReader::skip(std::uint64_t bytes) {
  State& state = *state_;
  if (state.is_wide || ::gzdirect(state.file.get()) == 0 || !std::filesystem::is_regular_file(state.path))
    return false;
  ::gzseek(state.file.get(), static_cast<z_off_t>(bytes), SEEK_CUR);
  state.unread.clear();
  state.is_after_skip = true;
  return true;
}

bool TextReader::is_cut() const { return state_->pipe && state_->pipe->is_cut; }

UserText read_user_text(const std::string& path, std::uint64_t most_bytes) {
  if (std::error_code absent; std::filesystem::is_fifo(path, absent) && !is_inherited_pipe(path))
    fail("{} is a named pipe, which may never be written to. Name a file, or /dev/stdin.", path);
  TextReader reader(path, most_bytes);
  UserText whole;
  for (std::string piece = reader.read(); !piece.empty(); piece = reader.read()) {
    whole.text += piece;
    if (whole.text.size() > most_bytes) return {std::move(whole.text), false};
  }
  return {std::move(whole.text), !reader.is_cut()};
}

}  // namespace weigh
