#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/core/digest.h"
#include "base/core/error.h"
#include "base/core/listed_hash.h"
#include "base/core/units.h"
#include "base/io/stream.h"
#include "read/decode/batches.h"
#include "run/compare/checks.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::string sha256_of(const ByteSource& source, const std::function<void(std::uint64_t bytes)>& on_read) {
  Digest digest("SHA256");
  stream_file(source, 0, [&](std::uint64_t, std::span<const std::byte> bytes) {
    digest.add(bytes);
    on_read(bytes.size());
  });
  return digest.hex();
}

// The Hugging Face cache and Ollama name a blob by its hash, and `hf download --local-dir` notes it on the
// second line of a file under .cache in the download's top folder.
std::string hash_noted_on_download(const fs::path& file) {
  std::error_code ignored;
  for (const fs::path& blob : {fs::read_symlink(file, ignored), file}) {
    std::string name = blob.filename();
    if (name.starts_with("sha256-")) name.erase(0, name.find('-') + 1);
    if (is_sha256(name)) return name;
  }
  const fs::path whole = fs::absolute(file, ignored).lexically_normal();
  for (fs::path top = whole.parent_path(); top.has_relative_path(); top = top.parent_path()) {
    const fs::path noted = (top / ".cache/huggingface/download" / whole.lexically_relative(top)) +=
        ".metadata";
    if (!fs::is_regular_file(noted, ignored)) continue;
    std::ifstream note(noted);
    std::string commit;
    std::string hash;
    if (note >> commit >> hash && is_sha256(hash)) return hash;
  }
  return {};
}

// For each weight file; empty where none is known.
std::vector<std::string> expected_hashes(const Source& source, FileSet* reference, bool may_lack_hashes) {
  FileSet* files = reference != nullptr ? reference : source.files.get();
  std::map<std::string, std::string> listed;
  if (const auto& listing = files->list()) {
    for (const FileEntry& entry : *listing) listed[entry.path] = entry.sha256;
    // A file fetched from a subfolder seldom keeps it.
    for (const FileEntry& entry : *listing) listed.emplace(fs::path(entry.path).filename(), entry.sha256);
  }
  std::vector<std::string> hashes;
  for (const WeightFile& file : source.model.checkpoint.files) {
    std::string hash = listed[file.path];
    if (reference != nullptr && !may_lack_hashes && hash.empty())
      fail("{} gives no SHA-256 for {}. Name the repository that the file came from.", reference->name(),
           file.path);
    if (hash.empty() && !file.source->is_remote()) hash = hash_noted_on_download(file.source->name());
    hashes.push_back(std::move(hash));
  }
  return hashes;
}

bool holds_whole_numbers(const Model& model, const Weight& weight) {
  return weight.packing.scheme == Scheme::kPlain &&
         model.checkpoint.tensors[weight.tensor].type <= DType::kI64;
}

}  // namespace

Finding check_hashes(const Source& source, FileSet* reference, bool may_lack_hashes, const Monitor& monitor) {
  const std::vector<WeightFile>& files = source.model.checkpoint.files;
  const std::vector<std::string> expected = expected_hashes(source, reference, may_lack_hashes);
  std::uint64_t total_bytes = 0;
  for (std::size_t i = 0; i < files.size(); ++i)
    total_bytes += expected[i].empty() ? 0 : files[i].source->size();
  if (total_bytes == 0)
    return {Outcome::kSkip, "no hash is known. Name the repository with --against owner/name"};
  std::uint64_t done_bytes = 0;
  const auto on_read = [&](std::uint64_t bytes) {
    done_bytes += bytes;
    monitor.advance(Stage::kHashing, done_bytes, total_bytes, done_bytes);
  };
  std::vector<std::string> wrong;
  std::vector<std::string> unknown;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (expected[i].empty()) {
      unknown.push_back(files[i].path + ": no hash is known");
    } else if (const std::string hash = sha256_of(*files[i].source, on_read); hash != expected[i]) {
      wrong.push_back(fmt::format("{}: {} instead of {}", files[i].path, hash, expected[i]));
    }
  }
  if (!wrong.empty())
    return {Outcome::kFail,
            fmt::format("{} of {} files differ from what was published. Download them again", wrong.size(),
                        files.size()),
            wrong};
  return {
      unknown.empty() ? Outcome::kPass : Outcome::kWarn,
      fmt::format("{} of {} files have their published hash", files.size() - unknown.size(), files.size()),
      unknown};
}

Finding check_values(const Model& model, const Monitor& monitor) {
  struct Faults {
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
  };
  std::vector<ViewGroup> tensors;
  std::vector<std::string> undecoded;
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    if (holds_whole_numbers(model, model.weights[index])) continue;
    ModelView tensor = whole_weight(model, index);
    const std::string reason = reason_undecodable(tensor);
    if (reason.empty()) {
      tensors.push_back({std::move(tensor)});
    } else {
      undecoded.push_back("not scanned: " + reason);
    }
  }
  std::vector<Faults> faults(tensors.size());
  for_each_batch(tensors, monitor, [&](std::size_t index, std::span<const std::vector<float>> batch) {
    faults[index].nans += std::ranges::count_if(batch[0], [](float value) { return std::isnan(value); });
    faults[index].infinities +=
        std::ranges::count_if(batch[0], [](float value) { return std::isinf(value); });
  });
  Finding finding{undecoded.empty() ? Outcome::kPass : Outcome::kWarn};
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const Weight& weight = model.weights[tensors[index][0].view.pieces[0].weight];
    // Masks and clipping bounds are infinite on purpose.
    if (faults[index].nans == 0 &&
        (faults[index].infinities == 0 || weight.role.standing == Standing::kBuffer))
      continue;
    finding.outcome = Outcome::kFail;
    finding.details.push_back(fmt::format("{}: {} NaN, {} infinite", weight.name,
                                          format_exact(faults[index].nans),
                                          format_exact(faults[index].infinities)));
  }
  finding.summary = fmt::format("NaN or infinity in {} of the {} tensors scanned",
                                finding.details.empty() ? "none" : format_exact(finding.details.size()),
                                format_exact(tensors.size()));
  if (!undecoded.empty())
    finding.summary += fmt::format("; {} could not be decoded", format_exact(undecoded.size()));
  std::ranges::move(undecoded, std::back_inserter(finding.details));
  return finding;
}

}  // namespace weigh
