option(WEIGH_FUZZ "Link the fuzzer with libFuzzer, which needs Clang" OFF)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL targets.cpp use_model.cpp)
target_link_libraries(fuzz_targets PUBLIC weigh_eval)
if(NOT WEIGH_FUZZ)
  return()
endif()
# Not the codecs, whose loops parse nothing and would run ten times slower.
set(layers ${WEIGH_LIBRARY_LAYERS})
list(REMOVE_ITEM layers weigh_codecs)
foreach(layer IN LISTS layers)
  target_compile_options(${layer} PRIVATE -fsanitize=fuzzer-no-link)
  if(layer STREQUAL weigh_core)
    # Parsing these is much of each file's compile time.
    target_precompile_headers(weigh_core PRIVATE <algorithm> <atomic> <chrono> <cmath> <filesystem> <functional> <map>
                              <mutex> <optional> <set> <span> <unordered_map> <vector> <fmt/format.h>)
  else()
    target_precompile_headers(${layer} REUSE_FROM weigh_core)
  endif()
endforeach()
# Checking each pointer in their unrolled loops triples the compile time. AddressSanitizer still sees each access.
target_compile_options(weigh_codecs PRIVATE -fno-sanitize=null,alignment,pointer-overflow,object-size)
add_executable(fuzzer EXCLUDE_FROM_ALL)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
