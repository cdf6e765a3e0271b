// Reads by offset from a server that only sends whole files, by copying the file to disk as it arrives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/io/descriptor.h"
#include "base/io/download.h"

namespace weigh {

std::string spool_folder();
// In that folder. Empty, with errno set, if it cannot be made.
Descriptor open_unnamed_file();

// The copy has no name, so nothing is left of it however the process ends. Safe to read concurrently.
class Spool {
 public:
  Spool(HttpClient& client, const std::shared_ptr<Route>& route, std::uint64_t size);

  // Waits for those bytes. False if the server refused; download() then says how.
  bool read(std::uint64_t offset, std::span<std::byte> out) const;
  const Download& download() const { return download_; }

 private:
  std::string name_;
  std::shared_ptr<Descriptor> file_;
  Download download_;
};

}  // namespace weigh
