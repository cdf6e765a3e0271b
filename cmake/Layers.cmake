# Defines the static library weigh_NAME from every source file under src/NAME.
# USES names the layers it may include, which scripts/check_layers.py enforces; LIBS are third-party.
function(weigh_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weigh_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND weigh_)
  target_include_directories(weigh_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(weigh_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBS})
endfunction()
