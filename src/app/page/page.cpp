#include "app/page/page.h"

#include <fmt/format.h>

#include <fstream>
#include <span>
#include <vector>

#include "app/page/local_paths.h"
#include "base/core/embedded.h"
#include "base/core/text.h"
#include "base/io/output_file.h"

namespace weigh {

std::span<const EmbeddedFile> web_files();

namespace {

constexpr std::string_view kSignature =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"generator\" "
    "content=\"weigh\">\n";

// The policy lets the page reach no network but its own server, whatever its data holds.
constexpr std::string_view kBody = R"(<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:{connections}">
<link rel="icon" href="data:,">
<title>weigh</title>
<style>
{styles}</style>
<script type="importmap">{{"imports": {{
{imports}
}}}}</script>
<script type="application/json" id="data">{data}</script>
<script type="module">import "weigh/{entry}";</script>
<body><noscript>This page draws itself with JavaScript. Allow it for this file.</noscript></body>
</html>
)";

// Fit to stand in a JSON string inside a script element.
std::string module_url(std::string_view source) {
  std::string url = "data:text/javascript;charset=utf-8,";
  for (const char letter : source) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = byte >= ' ' && byte <= '~' && !contains("%#\"\\<", {&letter, 1});
    url += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return url;
}

// Relative imports fail in a local file, so an import map gives each module a name.
std::string assemble(std::string_view entry, std::string_view json) {
  const bool is_live = entry.starts_with("live");
  std::string styles;
  std::vector<std::string> imports;
  for (const EmbeddedFile& file : web_files()) {
    if (file.name.starts_with("live") && !is_live) continue;
    if (file.name.ends_with(".css")) {
      styles += file.content;
    } else {
      imports.push_back(fmt::format(R"("weigh/{}": "{}")", file.name, module_url(file.content)));
    }
  }
  // JSON has '<' only in strings, and without one nothing can end the element.
  return std::string(kSignature) +
         fmt::format(kBody, fmt::arg("styles", styles), fmt::arg("imports", join(imports, ",\n")),
                     fmt::arg("data", replace_all(json, "<", "\\u003c")), fmt::arg("entry", entry),
                     fmt::arg("connections", is_live ? "; connect-src 'self'" : ""));
}

bool is_page_or_empty(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kSignature.size(), '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start == kSignature || std::filesystem::is_empty(path, ignored);
}

}  // namespace

std::string models_page(std::string_view json) {
  return assemble("models-page.js", without_local_paths(json));
}

std::string live_page(std::string_view json) { return assemble("live-page.js", json); }

std::string results_page(std::string_view json) {
  return assemble("results-page.js", without_local_paths(json));
}

void require_place_for_page(const std::filesystem::path& path, bool overwrite) {
  const PlannedFile file{path};
  require_room_for({&file, 1}, overwrite || is_page_or_empty(path));
}

void write_page(const std::filesystem::path& path, std::string_view page, bool overwrite) {
  write_whole_file(path, page, overwrite || is_page_or_empty(path));
}

}  // namespace weigh
