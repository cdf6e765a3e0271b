#include "run/calibrate/peaks.h"

#include <fmt/format.h>

#include "base/cache/store.h"
#include "base/core/text.h"
#include "base/io/local_file.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

std::filesystem::path path_of(const Calibration& calibration, std::size_t step) {
  return calibration.folder / fmt::format("peaks-{}", step);
}

}  // namespace

void write_peaks(const Calibration& calibration, std::size_t step, const Peaks& peaks) {
  std::string text;
  for (const auto& [name, peak] : peaks) text += fmt::format("{} {}\n", peak, name);
  write_entry(path_of(calibration, step), text);
}

Peaks input_peaks(const Calibration& calibration) {
  Peaks peaks;
  for (std::size_t step = 0; const SourcePtr file = open_local_file(path_of(calibration, step)); ++step) {
    const std::string text = read_text(*file);
    for (const std::string_view line : split(text, '\n')) {
      if (const std::optional<double> peak = parse_real(line.substr(0, line.find(' '))))
        peaks[std::string(line.substr(line.find(' ') + 1))] = static_cast<float>(*peak);
    }
  }
  return peaks;
}

}  // namespace weigh
