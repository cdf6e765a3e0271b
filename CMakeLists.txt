cmake_minimum_required(VERSION 3.25)
project(weigh VERSION 0.1.0 LANGUAGES CXX)

option(WEIGH_TESTS "Define the test and benchmark targets" OFF)
option(WEIGH_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Fused multiply-adds differ between CPUs; output bytes must not.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # false alarms inside std::string
endif()
if(WEIGH_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/Embed.cmake)
include(cmake/Layers.cmake)
if(WEIGH_TESTS)
  enable_testing()
endif()

foreach(layer core codecs io hub formats model recipe fit convert engine eval search report page cli)
  add_subdirectory(src/${layer})
endforeach()

if(WEIGH_TESTS)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/peers)
  add_subdirectory(bench)
endif()
