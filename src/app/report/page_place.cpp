#include "app/report/page_place.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/distinct_files.h"

namespace weigh {

void require_page_apart(const MeasureRequest& measure, std::vector<std::string> inputs,
                        const std::string& output) {
  if (measure.page.empty()) return;
  inputs.push_back(measure.checks);
  std::ranges::copy(measure.texts, std::back_inserter(inputs));
  require_no_input(measure.page, inputs);
  require_two_places(measure.page, output);
  // The names of a model's other parts, and of most outputs, are not known yet.
  const std::string ending = to_lower(std::filesystem::path(measure.page).extension().string());
  if (contains(" .gguf .safetensors .bin .pt .pth .onnx .json .jinja .model ", " " + ending + " ") ||
      (lies_in(measure.page, output) && !ending.starts_with(".htm")))
    fail_usage("--html {} could replace a model's file. Give it a name that ends in .html.", measure.page);
}

}  // namespace weigh
