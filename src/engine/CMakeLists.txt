# Also a project by itself, which weigh-build-engine builds where weigh is installed: llama.cpp has no stable
# ABI, so the engine is compiled against the user's own.
cmake_minimum_required(VERSION 3.25)
project(weigh-engine LANGUAGES CXX)

# Other layers see only protocol.h. The program is built when llama.cpp is found.
add_library(weigh_engine INTERFACE)

set(WEIGH_LLAMA "$ENV{WEIGH_LLAMA}" CACHE PATH "Where llama.cpp is installed, for weigh-engine")
# Hints, since CMAKE_PREFIX_PATH would also take that prefix's curl.
find_package(llama QUIET HINTS ${WEIGH_LLAMA} ${WEIGH_PEERS} NO_SYSTEM_ENVIRONMENT_PATH)
if(NOT llama_FOUND)
  return()
endif()
add_executable(weigh-engine main.cpp session.cpp taps.cpp)
target_compile_features(weigh-engine PRIVATE cxx_std_20)
target_include_directories(weigh-engine PRIVATE ..)
target_link_libraries(weigh-engine PRIVATE llama)
target_compile_definitions(weigh-engine PRIVATE LLAMA_PROGRAMS="${LLAMA_BIN_DIR}")
set_target_properties(weigh-engine PROPERTIES INSTALL_RPATH ${LLAMA_LIB_DIR})
