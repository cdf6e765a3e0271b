#include "read/formats/pickled_tensors.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/core/error.h"
#include "read/formats/checkpoint.h"

namespace weigh {
namespace {

constexpr std::size_t kMaxNameBytes = 4096;
constexpr std::size_t kMaxStorageKeyBytes = 64;
// More can only be one tensor under many names.
constexpr std::size_t kMaxPickledTensors = kMaxPickleSteps / 16;

struct TorchType {
  std::string_view global;  // a storage class, or a dtype that has none
  DType type;
  std::uint64_t item_bytes;
};

constexpr auto kTorchTypes = std::to_array<TorchType>({
    {"torch.FloatStorage", DType::kF32, 4},
    {"torch.HalfStorage", DType::kF16, 2},
    {"torch.BFloat16Storage", DType::kBF16, 2},
    {"torch.DoubleStorage", DType::kF64, 8},
    {"torch.LongStorage", DType::kI64, 8},
    {"torch.IntStorage", DType::kI32, 4},
    {"torch.ShortStorage", DType::kI16, 2},
    {"torch.CharStorage", DType::kI8, 1},
    {"torch.ByteStorage", DType::kU8, 1},
    {"torch.BoolStorage", DType::kBool, 1},
    {"torch.ComplexFloatStorage", DType::kC64, 8},
    {"torch.ComplexDoubleStorage", DType::kUnknown, 16},
    {"torch.QInt8Storage", DType::kI8, 1},
    {"torch.QUInt8Storage", DType::kU8, 1},
    {"torch.QInt32Storage", DType::kI32, 4},
    {"torch.storage.UntypedStorage", DType::kU8, 1},
    {"torch.uint16", DType::kU16, 2},
    {"torch.uint32", DType::kU32, 4},
    {"torch.uint64", DType::kU64, 8},
    {"torch.complex32", DType::kUnknown, 4},
    {"torch.float8_e5m2", DType::kF8_E5M2, 1},
    {"torch.float8_e4m3fn", DType::kF8_E4M3, 1},
    {"torch.float8_e5m2fnuz", DType::kF8_E5M2FNUZ, 1},
    {"torch.float8_e4m3fnuz", DType::kF8_E4M3FNUZ, 1},
    {"torch.float8_e8m0fnu", DType::kF8_E8M0, 1},
    {"torch.float4_e2m1fn_x2", DType::kF4, 1},
});

constexpr std::string_view kRebuildWithType = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kRebuildSubclass = "torch._tensor._rebuild_from_type_v2";
constexpr std::string_view kOrderedDict = "collections.OrderedDict";

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

bool rebuilds_tensor(std::string_view global) {
  return is_one_of(global, {"torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2",
                            kRebuildWithType, "torch._utils._rebuild_qtensor"});
}

bool rebuilds_parameter(std::string_view global) {
  return is_one_of(global, {"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state"});
}

const TorchType* find_type(std::string_view global) {
  constexpr std::string_view kOldGpuPrefix = "torch.cuda.";
  const std::string name = global.starts_with(kOldGpuPrefix)
                               ? fmt::format("torch.{}", global.substr(kOldGpuPrefix.size()))
                               : std::string(global);
  const auto* found = std::ranges::find(kTorchTypes, name, &TorchType::global);
  return found == kTorchTypes.end() ? nullptr : found;
}

bool only_rebuilds_tensors(std::string_view global) {
  return rebuilds_tensor(global) || rebuilds_parameter(global) || find_type(global) != nullptr ||
         is_one_of(global, {kOrderedDict, kRebuildSubclass, "torch.Tensor", "torch.Size",
                            "torch.per_tensor_affine", "torch.per_channel_affine"});
}

// Enters each container once, so neither a cycle nor a pyramid of shared lists multiplies the work.
class Finder {
 public:
  Finder(const Pickle& pickle, const std::string& file_name)
      : pickle_(pickle), file_name_(file_name), entered_(pickle.objects.size()) {}

  PickledTensors run() {
    for (PickleId id = 0; id < pickle_.objects.size(); ++id) {
      const PickleId storage = storage_of(id);
      if (storage == Pickle::kNone) continue;
      const std::uint64_t bytes =
          checked_mul(count(pickle_.item(storage, 4)), type(pickle_.item(storage, 1)).item_bytes);
      found_.storage_bytes.emplace(storage_key(storage), bytes);
    }
    visit(pickle_.root, {});
    for (const auto& [global, id] : pickle_.globals) {
      if (!only_rebuilds_tensors(global)) found_.other_globals.push_back(global);
    }
    return std::move(found_);
  }

 private:
  // A dict's key, or a place in a sequence. With neither it adds nothing to the name.
  struct Step {
    PickleId key = Pickle::kNone;
    std::optional<std::size_t> index;
  };

  [[noreturn]] void damaged(std::string_view fault) const {
    fail("{} has a damaged pickle: {}. Do not load it; download it again.", file_name_, fault);
  }

  std::uint64_t count(PickleId id) const {
    const PickleObject& object = pickle_.objects[id];
    if (object.kind != PickleKind::kInteger || object.number < 0)
      damaged("a tensor's size or offset is no count");
    return static_cast<std::uint64_t>(object.number);
  }

  Shape counts(PickleId id) const {
    if (pickle_.kind(id) == PickleKind::kCall) id = pickle_.item(pickle_.item(id, 1), 0);  // torch.Size
    if (pickle_.kind(id) != PickleKind::kSequence || pickle_.items(id).size() > kMaxRank)
      damaged("a tensor has an impossible shape");
    Shape shape;
    for (const PickleId item : pickle_.items(id)) shape.push_back(count(item));
    return shape;
  }

  const TorchType& type(PickleId id) const {
    const std::string_view global = pickle_.text(id).substr(0, kMaxNameBytes);
    const TorchType* found = find_type(global);
    if (found == nullptr)
      fail("{} holds a tensor of the unknown type '{}'. Save it as safetensors.", file_name_, global);
    return *found;
  }

  // The tuple inside a storage's persistent id, or None.
  PickleId storage_of(PickleId id) const {
    const PickleId tuple = pickle_.item(id, 0);
    return pickle_.kind(id) == PickleKind::kPersistent && pickle_.text(pickle_.item(tuple, 0)) == "storage"
               ? tuple
               : Pickle::kNone;
  }

  std::string storage_key(PickleId storage) const {
    const std::string_view key = pickle_.text(pickle_.item(storage, 2));
    if (key.empty() || key.size() > kMaxStorageKeyBytes) damaged("a storage has no usable key");
    return std::string(key);
  }

  // A pickled module gives the names of its state_dict.
  std::string current_name() {
    std::string name;
    for (const Step& step : path_) {
      std::string part(pickle_.text(step.key).substr(0, kMaxNameBytes + 1));
      if (pickle_.kind(step.key) == PickleKind::kInteger)
        part = std::to_string(pickle_.objects[step.key].number);
      if (step.index) part = std::to_string(*step.index);
      name_bytes_ += part.size() + 1;
      if (part.empty() || is_one_of(part, {"_modules", "_parameters", "_buffers"})) continue;
      name += name.empty() ? part : "." + part;
      if (name.size() > kMaxNameBytes || name_bytes_ > kMaxHeaderBytes)
        damaged("its tensors' names are too long");
    }
    return name.empty() ? "tensor" : name;
  }

  void add_tensor(std::string_view function, PickleId arguments) {
    const auto argument = [&](std::size_t index) { return pickle_.item(arguments, index); };
    const PickleId storage = storage_of(argument(0));
    if (storage == Pickle::kNone) damaged("a tensor has no storage");
    if (found_.tensors.size() == kMaxPickledTensors)
      damaged("it names more tensors than its steps could describe");
    const TorchType& torch_type = type(function == kRebuildWithType ? argument(6) : pickle_.item(storage, 1));
    PickledTensor tensor{current_name(),      torch_type.type,     torch_type.item_bytes,
                         counts(argument(2)), counts(argument(3)), storage_key(storage),
                         count(argument(1))};
    if (tensor.shape.size() != tensor.strides.size()) damaged("a tensor's shape and strides differ in rank");
    // Before PyTorch 0.4 a storage could itself be a view: (key, offset, count).
    const PickleId view = pickle_.item(storage, 5);
    if (view != Pickle::kNone)
      tensor.first_item = checked_add(tensor.first_item, count(pickle_.item(view, 1)));
    found_.tensors.push_back(std::move(tensor));
  }

  // Empty unless the call gives a tensor: the function that builds it, and its arguments.
  std::optional<std::pair<std::string_view, PickleId>> tensor_call(PickleId id) const {
    const auto function = [&] { return pickle_.text(pickle_.item(id, 0)); };
    if (rebuilds_parameter(function())) id = pickle_.item(pickle_.item(id, 1), 0);
    std::pair call(function(), pickle_.item(id, 1));
    if (call.first == kRebuildSubclass)
      call = {pickle_.text(pickle_.item(call.second, 0)), pickle_.item(call.second, 2)};
    return rebuilds_tensor(call.first) ? std::optional(call) : std::nullopt;
  }

  bool enter(PickleId id) {
    if (entered_[id]) return false;
    entered_[id] = true;
    return true;
  }

  void visit_arguments(PickleId call) {
    const PickleId arguments = pickle_.item(call, 1);
    // Python 2 passes an OrderedDict its items as one list of pairs.
    const PickleId pairs = pickle_.item(arguments, 0);
    if (pickle_.text(pickle_.item(call, 0)) != kOrderedDict) {
      visit(arguments, {});
    } else if (enter(pairs)) {
      for (const PickleId pair : pickle_.items(pairs)) visit(pickle_.item(pair, 1), {pickle_.item(pair, 0)});
    }
  }

  void visit(PickleId id, Step step) {
    const PickleKind kind = pickle_.kind(id);
    const std::span<const PickleId> items = pickle_.items(id);
    if (items.empty() || kind == PickleKind::kPersistent) return;
    if (path_.size() == kMaxPickleDepth) {
      fail("{} has a pickle nested deeper than the limit of {}. Save its tensors as safetensors.", file_name_,
           kMaxPickleDepth);
    }
    path_.push_back(step);
    if (const auto call = kind == PickleKind::kCall ? tensor_call(id) : std::nullopt) {
      add_tensor(call->first, call->second);
    } else if (kind == PickleKind::kSequence && enter(id)) {
      for (std::size_t i = 0; i < items.size(); ++i) visit(items[i], {.index = i});
    } else if (enter(id)) {
      if (kind == PickleKind::kCall) visit_arguments(id);
      for (std::size_t i = kind == PickleKind::kCall ? 2 : 0; i < items.size(); i += 2)
        visit(items[i + 1], {items[i]});
    }
    path_.pop_back();
  }

  const Pickle& pickle_;
  const std::string& file_name_;
  std::vector<bool> entered_;
  std::vector<Step> path_;
  std::uint64_t name_bytes_ = 0;
  PickledTensors found_;
};

}  // namespace

PickledTensors find_pickled_tensors(const Pickle& pickle, const std::string& file_name) {
  return Finder(pickle, file_name).run();
}

}  // namespace weigh
