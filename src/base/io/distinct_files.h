// Tells whether paths lead to one place, so that an output replaces no input and no other output.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace weigh {

// Absolute, with the links among its folders followed. It need not exist.
std::filesystem::path place_of(const std::filesystem::path& path);

// Through any links, and whether or not it exists. False for an empty path.
bool is_same_place(const std::filesystem::path& a, const std::filesystem::path& b);

// Whether `path` is `folder`, or anywhere in it.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

// Throws a usage Error if both are one place.
void require_two_places(const std::filesystem::path& a, const std::filesystem::path& b);

// Throws a usage Error if `output` exists and is one of `inputs`, or may be read from one that is a folder.
// An input may be empty, an address, or "NAME=PATH".
void require_no_input(const std::filesystem::path& output, std::span<const std::string> inputs);

}  // namespace weigh
