// What weigh keeps between runs. All of it can be made again.
#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace weigh {

// One folder of the cache. Its name ends in the version of what it holds.
struct Shelf {
  std::string_view name;
  std::string_view folder;
  std::string_view holds;
};

inline constexpr Shelf kHeaderShelf{"headers", "headers-v1", "headers of remote files"};
inline constexpr Shelf kModelShelf{"models", "models-v1", "GGUF files that the engine runs"};
inline constexpr Shelf kBaselineShelf{"baselines", "baselines-v1", "baselines' predictions"};
inline constexpr Shelf kResultShelf{"results", "results-v1", "candidates' scores and answers"};
inline constexpr Shelf kCalibrationShelf{"calibration", "calibration-v1",
                                         "input statistics and sensitivities"};
inline constexpr std::array kShelves{kHeaderShelf, kModelShelf, kBaselineShelf, kResultShelf,
                                     kCalibrationShelf};

std::filesystem::path shelf_path(const Shelf& shelf);

// A name for what depends on exactly these.
std::string make_key(std::initializer_list<std::string_view> parts);

bool is_present(const std::filesystem::path& path);

// A file of unknown length that appears only when whole. Several processes may write the same one.
class EntryWriter {
 public:
  explicit EntryWriter(std::filesystem::path path);
  EntryWriter(const EntryWriter&) = delete;
  EntryWriter& operator=(const EntryWriter&) = delete;
  ~EntryWriter();

  void append(std::string_view bytes);
  void commit();

 private:
  void check();

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::ofstream file_;
};

void write_entry(const std::filesystem::path& path, std::string_view bytes);

class EntryReader {
 public:
  explicit EntryReader(std::filesystem::path path) : path_(std::move(path)), file_(path_, std::ios::binary) {}

  template <typename Item>
  void read(std::span<Item> items) {
    if (!file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size_bytes())))
      reject();
  }
  // Removes the entry, and throws.
  [[noreturn]] void reject() const;

 private:
  std::filesystem::path path_;
  std::ifstream file_;
};

}  // namespace weigh
