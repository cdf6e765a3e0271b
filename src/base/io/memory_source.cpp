#include "base/io/memory_source.h"

#include <algorithm>
#include <utility>

namespace weigh {
namespace {

class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::string bytes) : name_(std::move(name)), bytes_(std::move(bytes)) {}

  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }
  Lease prefetch(ByteRange /*range*/) const override { return nullptr; }
  bool is_remote() const override { return false; }

  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    require_inside(*this, {offset, out.size()});
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, out.size()), out.begin());
  }

 private:
  std::string name_;
  std::string bytes_;
};

}  // namespace

SourcePtr memory_source(std::string name, std::string bytes) {
  return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
}

}  // namespace weigh
