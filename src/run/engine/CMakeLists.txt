# Also a project by itself, which weigh-build-engine builds where weigh is installed: llama.cpp has no stable
# ABI, so the engine is compiled against the user's own.
cmake_minimum_required(VERSION 3.25)
project(weigh-engine LANGUAGES CXX)

set(WEIGH_LLAMA "$ENV{WEIGH_LLAMA}" CACHE PATH "Where llama.cpp is installed, for weigh-engine")
# Hints, since CMAKE_PREFIX_PATH would also take that prefix's curl.
find_package(llama QUIET HINTS ${WEIGH_LLAMA} ${WEIGH_PEERS} NO_SYSTEM_ENVIRONMENT_PATH)
if(NOT llama_FOUND)
  return()
endif()
set(sources main.cpp seams.cpp session.cpp squares.cpp taps.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(definitions "-DLLAMA_PROGRAMS=\"${LLAMA_BIN_DIR}\"")
# What the engine has computed is cached under a hash of its sources.
file(GLOB headers ${CMAKE_CURRENT_SOURCE_DIR}/*.h)
set(method "")
foreach(source IN LISTS sources headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(SHA256 ${source} hash)
  string(SHA256 method "${method}${hash}")
endforeach()
list(APPEND definitions "-DENGINE_METHOD=\"${method}\"")
file(STRINGS ${LLAMA_INCLUDE_DIR}/llama.h has_process REGEX " llama_process\\(")
if(has_process)
  list(APPEND definitions -DLLAMA_HAS_PROCESS)
endif()

# Within weigh, a llama.cpp that has changed again must cost only the engine.
file(SHA256 ${LLAMA_INCLUDE_DIR}/llama.h release)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT release STREQUAL WEIGH_ENGINE_BUILDS_WITH)
  try_compile(builds SOURCES ${sources} NO_CACHE CXX_STANDARD 20 LINK_LIBRARIES llama ${CMAKE_DL_LIBS} OUTPUT_VARIABLE log
    COMPILE_DEFINITIONS -w ${definitions})
  if(NOT builds)
    string(REGEX MATCH "[^\n]*(error|undefined)[^\n]*" cause "${log}")
    message(WARNING "weigh-engine does not build with the llama.cpp in ${LLAMA_INCLUDE_DIR}, and is left out. "
                    "Run weigh-build-engine with another one in WEIGH_LLAMA. The first error: ${cause}")
    return()
  endif()
  set(WEIGH_ENGINE_BUILDS_WITH ${release} CACHE INTERNAL "")
endif()

add_executable(weigh-engine ${sources})
target_compile_features(weigh-engine PRIVATE cxx_std_20)
target_link_libraries(weigh-engine PRIVATE llama ${CMAKE_DL_LIBS})
target_compile_definitions(weigh-engine PRIVATE ${definitions})
set_target_properties(weigh-engine PROPERTIES INSTALL_RPATH ${LLAMA_LIB_DIR})
