# Adds `std::span<const EmbeddedFile> weigh::FUNCTION()` to TARGET. The files are named relative to FOLDER.
function(weigh_embed target function folder)
  set(rows "")
  foreach(name IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(SIZE ${folder}/${name} size)
    file(READ ${folder}/${name} digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
    string(APPEND rows "      {\"${name}\", {\"${bytes}\", ${size}}},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${function}.cpp @ONLY CONTENT "#include \"base/core/embedded.h\"
namespace weigh {
std::span<const EmbeddedFile> @function@() {
  static constexpr EmbeddedFile kFiles[] = {
@rows@  };
  return kFiles;
}
}
")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
endfunction()
