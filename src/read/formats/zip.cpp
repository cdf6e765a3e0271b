#include "read/formats/zip.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "read/formats/checkpoint.h"
#include "read/formats/little_endian.h"
#include "read/formats/side_files.h"
#include "read/formats/sparse_reader.h"

namespace weigh {
namespace {

constexpr std::uint64_t kLocalHeaderBytes = 30;
// minizip searches this far back for the directory's end.
constexpr std::uint64_t kTailBytes = 66 * kKiB;

// What minizip's callbacks work on. No exception may pass through its C code.
struct Stream {
  SparseReader reader;
  std::uint64_t position = 0;
  std::exception_ptr failure;
};

uLong read_stream(voidpf opaque, voidpf /*handle*/, void* out, uLong length) {
  auto& stream = *static_cast<Stream*>(opaque);
  const std::uint64_t size = stream.reader.source().size();
  if (stream.failure || stream.position >= size) return 0;
  try {
    const std::string_view bytes =
        stream.reader.view({stream.position, std::min<std::uint64_t>(length, size - stream.position)});
    std::memcpy(out, bytes.data(), bytes.size());
    stream.position += bytes.size();
    return bytes.size();
  } catch (...) {
    stream.failure = std::current_exception();
    return 0;
  }
}

long seek_stream(voidpf opaque, voidpf /*handle*/, ZPOS64_T offset, int origin) {
  auto& stream = *static_cast<Stream*>(opaque);
  if (origin == ZLIB_FILEFUNC_SEEK_SET) stream.position = 0;
  if (origin == ZLIB_FILEFUNC_SEEK_END) stream.position = stream.reader.source().size();
  stream.position += offset;
  return 0;
}

struct Entry {
  std::string name;
  unz_file_info64 info{};
  unz64_file_pos place{};  // in the directory
  std::uint64_t header_offset = 0;
};

class Archive {
 public:
  explicit Archive(const ByteSource& source) : stream_{SparseReader(source)} {
    const std::uint64_t tail = std::min(source.size(), kTailBytes);
    stream_.reader.view({source.size() - tail, tail});
    zlib_filefunc64_def calls{.zopen64_file = [](voidpf opaque, const void*, int) { return opaque; },
                              .zread_file = read_stream,
                              .ztell64_file = [](voidpf opaque, voidpf) -> ZPOS64_T {
                                return static_cast<Stream*>(opaque)->position;
                              },
                              .zseek64_file = seek_stream,
                              .zclose_file = [](voidpf, voidpf) { return 0; },
                              .zerror_file = [](voidpf, voidpf) { return 1; },
                              .opaque = &stream_};
    zip_.reset(unzOpen2_64("", &calls));
    require(zip_ != nullptr, "it has no directory at its end");
  }

  void require(bool condition, std::string_view fault) const {
    if (stream_.failure) std::rethrow_exception(stream_.failure);
    if (!condition) {
      fail("{} is a truncated or damaged zip archive: {}. Download it again.", stream_.reader.source().name(),
           fault);
    }
  }

  // In the order of their data.
  std::vector<Entry> list() {
    unz_global_info64 whole{};
    unzGetGlobalInfo64(zip_.get(), &whole);
    require(whole.number_entry <= kMaxTensors, "it claims more members than the limit on tensors");
    std::vector<Entry> entries;
    std::string name(UINT16_MAX, '\0');
    for (std::uint64_t i = 0; i < whole.number_entry; ++i) {
      Entry& entry = entries.emplace_back();
      require((i == 0 ? unzGoToFirstFile : unzGoToNextFile)(zip_.get()) == UNZ_OK &&
                  unzGetCurrentFileInfo64(zip_.get(), &entry.info, name.data(), name.size(), nullptr, 0,
                                          nullptr, 0) == UNZ_OK,
              "its directory cannot be read");
      entry.name = name.substr(0, entry.info.size_filename);
      unzGetFilePos64(zip_.get(), &entry.place);
      require_within_limit(stream_.reader.source(),
                           entry.place.pos_in_zip_directory - entries[0].place.pos_in_zip_directory,
                           kMaxHeaderBytes);
      read_wide_fields(entry);
    }
    std::ranges::sort(entries, {}, &Entry::header_offset);
    return entries;
  }

  std::string unpack(const Entry& entry) {
    std::string bytes(entry.info.uncompressed_size, '\0');
    const auto length = static_cast<unsigned>(bytes.size());
    require(unzGoToFilePos64(zip_.get(), &entry.place) == UNZ_OK &&
                unzOpenCurrentFile(zip_.get()) == UNZ_OK &&
                unzReadCurrentFile(zip_.get(), bytes.data(), length) == static_cast<int>(length),
            entry.name + " cannot be unpacked");
    // The checksum goes unheeded, since torch.save can be told to write none.
    unzCloseCurrentFile(zip_.get());
    return bytes;
  }

  // Reads the member's own header, whose length the directory does not give.
  std::uint64_t data_offset(const Entry& entry) const {
    std::string header(kLocalHeaderBytes, '\0');
    stream_.reader.source().read_header(entry.header_offset, std::as_writable_bytes(std::span(header)));
    require(header.starts_with("PK\x03\x04"), entry.name + " is not where the directory says");
    return entry.header_offset + kLocalHeaderBytes + load_number<std::uint16_t>(header, 26) +
           load_number<std::uint16_t>(header, 28);
  }

 private:
  // minizip has no call for a header's offset, and Debian 12's ignores zip64 sizes on 64-bit machines. Each
  // of the three that does not fit 32 bits is in the directory record's extra block 1.
  void read_wide_fields(Entry& entry) {
    constexpr std::uint64_t kRecordBytes = 46;
    const std::uint64_t extra_offset = kRecordBytes + entry.info.size_filename;
    const std::string_view record =
        stream_.reader.view({static_cast<std::uint64_t>(entry.place.pos_in_zip_directory),
                             extra_offset + entry.info.size_file_extra});
    std::string_view wide;
    for (std::size_t at = extra_offset; at + 4 <= record.size();
         at += 4 + load_number<std::uint16_t>(record, at + 2)) {
      if (load_number<std::uint16_t>(record, at) == 1)
        wide = record.substr(at + 4, load_number<std::uint16_t>(record, at + 2));
    }
    const auto field = [&](std::size_t offset) -> std::uint64_t {
      const auto narrow = load_number<std::uint32_t>(record, offset);
      if (narrow != UINT32_MAX || wide.size() < sizeof(std::uint64_t)) return narrow;
      return load_number<std::uint64_t>(std::exchange(wide, wide.substr(sizeof(std::uint64_t))));
    };
    entry.info.uncompressed_size = field(24);
    entry.info.compressed_size = field(20);
    entry.header_offset = field(42);
  }

  Stream stream_;
  std::unique_ptr<void, decltype(&unzClose)> zip_{nullptr, unzClose};
};

// torch.save starts each member's data at a multiple of 64, and follows it with a descriptor of 16 or 24
// bytes and then the next header. That gives every offset without a request; any other layout gives none.
std::optional<std::vector<std::uint64_t>> offsets_of_torch_layout(const std::vector<Entry>& entries) {
  constexpr std::uint64_t kAlignment = 64;
  constexpr unsigned kHasDescriptor = 8;
  std::uint64_t directory = UINT64_MAX;
  for (const Entry& entry : entries)
    directory = std::min<std::uint64_t>(directory, entry.place.pos_in_zip_directory);
  std::vector<std::uint64_t> offsets;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    const std::uint64_t next = i + 1 < entries.size() ? entries[i + 1].header_offset : directory;
    std::uint64_t offset = next - entry.info.compressed_size;
    if ((entry.info.flag & kHasDescriptor) != 0) offset -= offset % kAlignment == 16 ? 16 : 24;
    if (offset % kAlignment != 0 || offset > next ||
        offset < entry.header_offset + kLocalHeaderBytes + entry.name.size()) {
      return std::nullopt;
    }
    offsets.push_back(offset);
  }
  return offsets;
}

std::vector<std::uint64_t> data_offsets(const ByteSource& source, const Archive& archive,
                                        const std::vector<Entry>& entries) {
  if (source.is_remote() && !entries.empty()) {
    const auto deduced = offsets_of_torch_layout(entries);
    if (deduced && deduced->front() == archive.data_offset(entries.front())) return *deduced;
  }
  constexpr std::size_t kHeadersAtOnce = 256;
  std::vector<std::uint64_t> offsets;
  for (std::size_t first = 0; first < entries.size(); first += kHeadersAtOnce) {
    const auto batch = std::span(entries).subspan(first, std::min(kHeadersAtOnce, entries.size() - first));
    std::vector<Lease> leases;
    for (const Entry& entry : batch) {
      if (source.is_remote()) leases.push_back(source.prefetch({entry.header_offset, kLocalHeaderBytes}));
    }
    for (const Entry& entry : batch) offsets.push_back(archive.data_offset(entry));
  }
  return offsets;
}

}  // namespace

ZipMembers read_zip(const ByteSource& source,
                    const std::function<bool(std::string_view name)>& wants_content) {
  Archive archive(source);
  const std::vector<Entry> entries = archive.list();
  const std::vector<std::uint64_t> offsets = data_offsets(source, archive, entries);
  ZipMembers members;
  std::uint64_t unpacked = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    ZipMember member{{offsets[i], entry.info.compressed_size},
                     entry.info.uncompressed_size,
                     entry.info.compression_method != 0};
    require_inside(source, member.data);
    archive.require(member.is_compressed || member.unpacked_bytes == member.data.length,
                    "a member has two sizes");
    if (wants_content(entry.name)) {
      unpacked = checked_add(unpacked, member.unpacked_bytes);
      require_within_limit(source, unpacked, kMaxHeaderBytes);
      member.content = archive.unpack(entry);
    }
    // Readers differ in which of two they take, so a twin could hide from this one what another runs.
    archive.require(members.emplace(entry.name, std::move(member)).second, entry.name + " occurs twice");
  }
  return members;
}

}  // namespace weigh
