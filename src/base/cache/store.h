// Names, writes and reads the entries of the cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/cache/kinds.h"
#include "base/core/monitor.h"
#include "base/io/file_lock.h"

namespace weigh {

// A name for what depends on exactly these.
std::string make_key(std::initializer_list<std::string_view> parts);

bool is_present(const std::filesystem::path& path);

// False too for an entry that has been emptied or cut short.
bool has_size(const std::filesystem::path& path, std::uint64_t bytes);

// Waits, saying so, while another job makes the entry at `path`. Look for the entry once this returns.
FileLock lock_entry(const std::filesystem::path& path, const Monitor& monitor);

// What goes into an output must be on the disk before it has its name, or a power cut could leave holes in
// it.
enum class Durability : std::uint8_t { kAny, kOnDisk };

// A file of unknown length that appears only when whole. Several processes may write the same one.
class EntryWriter {
 public:
  explicit EntryWriter(std::filesystem::path path);
  EntryWriter(const EntryWriter&) = delete;
  EntryWriter& operator=(const EntryWriter&) = delete;
  ~EntryWriter();

  void append(std::string_view bytes);
  void commit(Durability durability = Durability::kAny);

 private:
  void check();

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::ofstream file_;
};

void write_entry(const std::filesystem::path& path, std::string_view bytes,
                 Durability durability = Durability::kAny);

class EntryReader {
 public:
  explicit EntryReader(std::filesystem::path path) : path_(std::move(path)), file_(path_, std::ios::binary) {}

  template <typename Item>
  void read(std::span<Item> items) {
    if (!file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size_bytes())))
      reject();
  }
  // False, and no error, at the end.
  template <typename Item>
  bool read_at(std::uint64_t offset, Item& item) {
    return static_cast<bool>(
        file_.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&item), sizeof item));
  }
  // Removes the entry, and throws.
  [[noreturn]] void reject() const;

 private:
  std::filesystem::path path_;
  std::ifstream file_;
};

}  // namespace weigh
