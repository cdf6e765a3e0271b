// A command's JSON as one HTML file that needs nothing else.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weigh {

// `json` is what `view --json` prints.
std::string models_page(std::string_view json);
// The same page with the modules that talk to `view --serve`.
std::string live_page(std::string_view json);
// `json` is what `eval --json` or `pick --json` prints.
std::string results_page(std::string_view json);

// Throws if write_page would refuse `path`.
void require_place_for_page(const std::filesystem::path& path, bool overwrite);
// Replaces an earlier page, but any other file only with `overwrite`.
void write_page(const std::filesystem::path& path, std::string_view page, bool overwrite);

}  // namespace weigh
