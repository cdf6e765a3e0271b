// weigh._core: the little of the Python package that must be C++. Text crosses as bytes, since neither a
// path nor a name in a file need be UTF-8.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <string>
#include <vector>

#include "app/options/call.h"
#include "app/page/page.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace nb = nanobind;

namespace weigh {
namespace {

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

const char* exception_name(ErrorKind kind) {
  return kind == ErrorKind::kUsage        ? "UsageError"
         : kind == ErrorKind::kAnswerIsNo ? "NoFitError"
                                          : "InputError";
}

void raise_as(const char* name, const char* message) {
  PyErr_SetString(nb::module_::import_("weigh._errors").attr(name).ptr(), printable(message).c_str());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_as(exception_name(error.kind()), error.what());
  } catch (const std::system_error& error) {
    raise_as("InputError", error.what());
  }
}

nb::bytes run(Call& call, const nb::list& words) {
  std::vector<std::string> texts;
  for (const nb::handle word : words) texts.push_back(text_of(nb::cast<nb::bytes>(word)));
  return bytes_of(without_gil([&] { return call.run(texts); }));
}

nb::tuple read(Call& call, const nb::bytes& source, const nb::bytes& revision, const nb::bytes& name) {
  const std::vector<std::string> texts = {text_of(source), text_of(revision), text_of(name)};
  auto owned =
      std::make_unique<TensorReport>(without_gil([&] { return call.read(texts[0], texts[1], texts[2]); }));
  TensorReport& report = *owned;
  const nb::capsule owner(owned.release(),
                          [](void* held) noexcept { delete static_cast<TensorReport*>(held); });
  nb::list shape;
  for (const std::uint64_t size : report.shape) shape.append(size);
  nb::list warnings;
  for (const std::string& warning : report.warnings) warnings.append(printable(warning).c_str());
  const nb::ndarray<nb::numpy, std::uint8_t> bytes(report.bytes.data(), {report.bytes.size()}, owner);
  return nb::make_tuple(bytes, std::string(dtype_name(report.type)).c_str(), shape, warnings);
}

nb::list take_events(Call& call) {
  nb::list events;
  for (const ProgressEvent& event : call.take_events())
    events.append(nb::make_tuple(std::string(stage_name(event.stage)).c_str(), event.done, event.total,
                                 std::string(unit_name(event.unit)).c_str(), printable(event.note).c_str()));
  return events;
}

}  // namespace
}  // namespace weigh

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace weigh;
  nb::register_exception_translator(translate);
  nb::class_<Call>(module, "Call")
      .def(nb::init<>())
      .def("run", &weigh::run)
      .def("read", &weigh::read)
      .def("cancel", &Call::cancel)
      .def("take_events", &weigh::take_events);
  module.def("models_page", [](const nb::bytes& json) { return bytes_of(models_page(text_of(json))); });
  module.def("results_page", [](const nb::bytes& json) { return bytes_of(results_page(text_of(json))); });
  module.def("write_page", [](const nb::bytes& path, const nb::bytes& page, bool overwrite) {
    write_page(text_of(path), text_of(page), overwrite);
  });
}
