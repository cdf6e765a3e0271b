# Against the llama.cpp that the engine is built with.
if(NOT TARGET weigh-engine)
  return()
endif()
find_package(llama REQUIRED)
add_executable(llama_probe EXCLUDE_FROM_ALL llama_probe.cpp)
target_include_directories(llama_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(llama_probe PRIVATE LLAMA_HAS_PROCESS)
find_library(MTMD_LIBRARY mtmd PATHS ${LLAMA_LIB_DIR} NO_DEFAULT_PATH)
target_link_libraries(llama_probe PRIVATE llama $<$<BOOL:${MTMD_LIBRARY}>:${MTMD_LIBRARY}>)

add_executable(chat_probe EXCLUDE_FROM_ALL chat_probe.cpp)
target_link_libraries(chat_probe PRIVATE weigh_chat)
add_dependencies(llama_probe chat_probe)

# Its header is not installed, so this needs the pinned build, beside which the sources lie.
set(ggml_sources ${LLAMA_LIB_DIR}/../../source/ggml/src)
if(EXISTS ${ggml_sources})
  add_library(pretend_gpus MODULE EXCLUDE_FROM_ALL pretend_gpus.cpp)
  target_include_directories(pretend_gpus SYSTEM PRIVATE ${LLAMA_INCLUDE_DIR} ${ggml_sources})
  set_target_properties(pretend_gpus PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(llama_probe pretend_gpus)
endif()

# The same probe, on the oldest llama.cpp that files must load in.
set(WEIGH_PEERS "$ENV{WEIGH_PEERS}" CACHE PATH "The prefix that tests/peers.yml describes")
if(EXISTS ${WEIGH_PEERS}/include/llama.h)
  add_executable(oldest_probe EXCLUDE_FROM_ALL llama_probe.cpp)
  target_include_directories(oldest_probe SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/src ${WEIGH_PEERS}/include)
  target_link_directories(oldest_probe PRIVATE ${WEIGH_PEERS}/lib)
  target_link_libraries(oldest_probe PRIVATE -lllama -lmtmd -lggml -lggml-base)
  add_dependencies(llama_probe oldest_probe)
endif()
