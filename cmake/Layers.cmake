# Defines the static library weigh_NAME from every source file in the folder NAME. A layer may use only the
# layers defined before it, which scripts/check_layers.py enforces. LIBS are third-party.
function(weigh_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(weigh_${name} STATIC ${sources})
  get_property(layers GLOBAL PROPERTY WEIGH_LAYERS)
  list(POP_BACK layers previous)
  target_include_directories(weigh_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(weigh_${name} PUBLIC ${previous} fmt::fmt PRIVATE ${arg_LIBS})
  set_property(GLOBAL APPEND PROPERTY WEIGH_LAYERS weigh_${name})
  set_property(GLOBAL APPEND PROPERTY WEIGH_LAYER_FOLDERS ${CMAKE_CURRENT_SOURCE_DIR}/${name})
endfunction()

# Two types of one name are undefined behaviour, of which no linker tells. Compiling all headers as one file makes
# that an error. Types that are private to a source file are in unnamed namespaces, as the linter demands.
function(weigh_require_unique_names program)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*.h)
  # The engine is another program, and Highway reads the -inl.h files once for each instruction set.
  list(FILTER headers EXCLUDE REGEX "^run/engine/|-inl\\.h$|codecs/targets\\.h$")
  list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" text ${headers})
  file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${text}")
  add_library(unique_names OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
  target_compile_options(unique_names PRIVATE -O0)
  target_include_directories(unique_names PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(unique_names PRIVATE fmt::fmt JsonCpp::JsonCpp simdjson::simdjson TBB::tbb)
  add_dependencies(${program} unique_names)
endfunction()
