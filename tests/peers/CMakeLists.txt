# WEIGH_PEERS is the prefix of a llama.cpp installation.
set(WEIGH_PEERS "$ENV{WEIGH_PEERS}" CACHE PATH "Where llama.cpp is installed, for the tests against it")
if(NOT EXISTS ${WEIGH_PEERS}/include/llama.h)
  return()
endif()
find_package(llama REQUIRED PATHS ${WEIGH_PEERS} NO_DEFAULT_PATH)
add_executable(llama_probe EXCLUDE_FROM_ALL llama_probe.cpp)
find_library(MTMD_LIBRARY mtmd REQUIRED PATHS ${WEIGH_PEERS}/lib NO_DEFAULT_PATH)
target_link_libraries(llama_probe PRIVATE llama ${MTMD_LIBRARY})
