cmake_minimum_required(VERSION 3.25)
# The level that the benchmarks were run at, with assertions left in.
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "Flags for a release build")
if(SKBUILD)
  include(cmake/WheelToolchain.cmake)
endif()
project(weigh VERSION 0.2.0 LANGUAGES CXX)

option(WEIGH_TESTS "Define the test and benchmark targets" OFF)
option(WEIGH_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Several files to a compiler run, which then reads the library's templates once. So private names must differ
# within a layer.
option(CMAKE_UNITY_BUILD "Compile each layer's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The layers also go into shared libraries.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)

# Fused multiply-adds differ between CPUs; output bytes must not.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # false alarms inside std::string
endif()
if(WEIGH_WERROR)
  add_compile_options(-Werror)
endif()

# An installed program finds libraries that are not the system's where it was built with them.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Layers.cmake)
if(WEIGH_TESTS)
  enable_testing()
endif()

# Each group uses only those before it.
foreach(group base read plan write run app)
  add_subdirectory(src/${group})
endforeach()
include(cmake/Methods.cmake)
include(cmake/Install.cmake)

if(WEIGH_TESTS)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/peers)
  add_subdirectory(bench)
endif()
