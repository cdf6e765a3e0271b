// What `weigh diff` is asked, and what it finds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/formats/stored_tensor.h"
#include "read/source/request.h"

namespace weigh {

struct DiffRequest {
  SourceRequest a;
  SourceRequest b;
  bool with_data = false;
  bool lists_all = false;  // in the text; the JSON always does
  Monitor monitor;
};

struct DiffSide {
  std::string source;
  std::string revision;
  Format format = Format::kSafetensors;
  std::uint64_t parameters = 0;
  std::uint64_t bytes = 0;
};

struct TensorSide {
  std::string name;  // as that model calls it
  std::string type;
  Shape shape;
  std::uint64_t bytes = 0;
};

// Of B's values against A's. A NaN or infinity that only one of them has makes the error infinite.
struct ValueError {
  std::uint64_t changed = 0;  // values
  double max_abs = 0;
  double rms = 0;
  double relative = 0;  // rms, over the root mean square of A
};

struct TensorDiff {
  std::string name;  // GGUF's, if just one of the models is a GGUF
  std::optional<TensorSide> a;
  std::optional<TensorSide> b;
  std::optional<ValueError> error;
  std::string not_compared;  // why there is no error, though it was asked for

  // "removed", "added", or any of "shape", "type", "size" and "values". Empty when nothing differs.
  std::vector<std::string> changes() const;
};

// A side that lacks the setting is empty.
struct SettingDiff {
  std::string key;
  std::optional<std::string> a;
  std::optional<std::string> b;
};

// A stored tensor that a GGUF has no place for, and that is rightly absent from it.
struct UnmatchedTensor {
  std::string name;
  std::string reason;
};

struct DiffReport {
  DiffRequest request;
  DiffSide a;
  DiffSide b;
  std::vector<TensorDiff> tensors;  // the equal ones too
  std::vector<SettingDiff> metadata;
  std::vector<SettingDiff> tokenizer;
  std::vector<SettingDiff> chat_templates;
  std::vector<std::string> warnings;
  std::vector<UnmatchedTensor> unmatched;

  bool differs() const;
};

}  // namespace weigh
