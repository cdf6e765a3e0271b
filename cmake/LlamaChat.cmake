# The part of llama.cpp that turns chats into prompts: its Jinja, and what llama-server does around that for each
# format. It is always the pinned release's, whichever llama.cpp runs the models.
include(${PROJECT_SOURCE_DIR}/src/run/engine/llama_source.cmake)
weigh_llama_source(llama)
set(common ${llama}/common)

# In three batches, which saves parsing the headers 40 times. The first two files specialize what the others use.
set(interpreter json jinja/value jinja/caps jinja/lexer jinja/parser jinja/runtime jinja/string unicode chat-tts-norm)
list(TRANSFORM interpreter REPLACE ".+" "${common}/\\0.cpp")
file(GLOB chats ${common}/chat.cpp ${common}/chat-[adp]*.cpp ${common}/json-*.cpp ${common}/peg-parser.cpp ${common}/trie.cpp)
file(GLOB formats ${common}/parsers/*.cpp)
foreach(batch interpreter chats formats)
  add_library(llama_${batch} OBJECT ${${batch}})
  set_target_properties(llama_${batch} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_STANDARD 17
                                                  CXX_VISIBILITY_PRESET hidden)
  # A Modelfile takes thousands of renderings. The rest runs too little to repay optimising.
  target_compile_options(llama_${batch} PRIVATE -w -g0 -fno-sanitize=all $<IF:$<STREQUAL:${batch},interpreter>,-O1,-O0>)
  target_include_directories(llama_${batch} SYSTEM PUBLIC ${common} ${llama}/include ${llama}/ggml/include ${llama}/vendor)
endforeach()
target_compile_definitions(llama_interpreter INTERFACE WEIGH_LLAMA_COMMIT="${WEIGH_LLAMA_COMMIT}")

# The wheel lists these among those of its other libraries.
if(NOT SKBUILD)
  install(FILES ${llama}/LICENSE ${llama}/licenses/LICENSE-jsonhpp
          DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weigh/licenses/llama.cpp COMPONENT program)
endif()
