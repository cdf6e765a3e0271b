// What the Python package calls, through ctypes, so that one wheel serves every Python. Arguments and answers
// are lists of byte strings, since neither a path nor a name in a file need be UTF-8. python/weigh/_core.py
// is the other end.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "app/options/call.h"
#include "app/page/page.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

using Texts = std::vector<std::string>;

struct Answer {
  const char* exception = nullptr;  // its name in Python; the first text is then its message
  Texts texts;
  std::vector<std::byte> tensor;
};

// Type, shape, and then the warnings.
Answer tensor_answer(TensorReport report) {
  Answer answer{.texts = {std::string(dtype_name(report.type)), fmt::to_string(fmt::join(report.shape, " "))},
                .tensor = std::move(report.bytes)};
  for (const std::string& warning : report.warnings) answer.texts.push_back(printable(warning));
  return answer;
}

// Five texts for each.
Answer events_answer(const std::vector<ProgressEvent>& events) {
  Answer answer;
  for (const ProgressEvent& event : events) {
    answer.texts.insert(answer.texts.end(), {std::string(stage_name(event.stage)), fmt::to_string(event.done),
                                             fmt::to_string(event.total), std::string(unit_name(event.unit)),
                                             printable(event.note)});
  }
  return answer;
}

Answer answer_to(Call& call, std::string_view request, const Texts& words) {
  if (request == "run") return {.texts = {call.run(words)}};
  if (request == "read") return tensor_answer(call.read(words.at(0), words.at(1), words.at(2)));
  if (request == "take_events") return events_answer(call.take_events());
  if (request == "models_page") return {.texts = {models_page(words.at(0))}};
  if (request == "results_page") return {.texts = {results_page(words.at(0))}};
  if (request == "write_page") {
    write_page(words.at(0), words.at(1), !words.at(2).empty());
  } else if (request == "cancel") {
    call.cancel();
  } else {
    fail("the library has no request {}. Install weigh again.", request);
  }
  return {};
}

Answer failure(const char* exception, const std::exception& error) {
  return {.exception = exception, .texts = {printable(error.what())}};
}

Answer answer_or_failure(Call& call, std::string_view request, const Texts& words) try {
  return answer_to(call, request, words);
} catch (const Error& error) {
  return failure(error.kind() == ErrorKind::kUsage        ? "UsageError"
                 : error.kind() == ErrorKind::kAnswerIsNo ? "NoFitError"
                                                          : "InputError",
                 error);
} catch (const std::system_error& error) {
  return failure("InputError", error);
} catch (const std::bad_alloc& error) {
  return failure("MemoryError", error);
} catch (const std::exception& error) {
  return failure("RuntimeError", error);
}

const Answer& as_answer(const void* answer) { return *static_cast<const Answer*>(answer); }

}  // namespace

extern "C" {

void* weigh_new_call() { return new (std::nothrow) Call; }
void weigh_free_call(void* call) { delete static_cast<Call*>(call); }

// Null if memory ran out.
void* weigh_ask(void* call, const char* request, const char** words, const std::size_t* sizes,
                std::size_t count) try {
  Texts texts;
  for (std::size_t i = 0; i < count; ++i) texts.emplace_back(words[i], sizes[i]);
  return new Answer(answer_or_failure(*static_cast<Call*>(call), request, texts));
} catch (const std::bad_alloc&) {
  return nullptr;
}

void weigh_free_answer(void* answer) { delete static_cast<Answer*>(answer); }
const char* weigh_exception(const void* answer) { return as_answer(answer).exception; }

// Null after the last.
const void* weigh_text(const void* answer, std::size_t index, std::size_t* size) {
  const Texts& texts = as_answer(answer).texts;
  if (index >= texts.size()) return nullptr;
  *size = texts[index].size();
  return texts[index].data();
}

const void* weigh_tensor(const void* answer, std::size_t* size) {
  *size = as_answer(answer).tensor.size();
  return as_answer(answer).tensor.data();
}
}

}  // namespace weigh
