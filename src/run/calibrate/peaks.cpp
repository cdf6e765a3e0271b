#include "run/calibrate/peaks.h"

#include <fmt/format.h>

#include "base/cache/store.h"
#include "base/core/text.h"
#include "read/formats/side_files.h"

namespace weigh {
void write_peaks(const Calibration& calibration, const Peaks& peaks) {
  std::string text;
  for (const auto& [name, peak] : peaks) text += fmt::format("{} {}\n", peak, name);
  write_entry(calibration.peaks(), text);
}

Peaks input_peaks(const Calibration& calibration) {
  Peaks peaks;
  const std::string text = read_text(*require_entry(calibration.peaks()));
  for (const std::string_view line : split(text, '\n')) {
    if (const std::optional<double> peak = parse_real(line.substr(0, line.find(' '))))
      peaks[std::string(line.substr(line.find(' ') + 1))] = static_cast<float>(*peak);
  }
  return peaks;
}

}  // namespace weigh
