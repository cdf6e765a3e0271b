weigh_layer(hub LIBS JsonCpp::JsonCpp)
weigh_layer(formats LIBS JsonCpp::JsonCpp simdjson::simdjson PkgConfig::minizip PkgConfig::yaml)
weigh_layer(dataset LIBS JsonCpp::JsonCpp)
include(${PROJECT_SOURCE_DIR}/cmake/LlamaChat.cmake)
weigh_layer(chat LIBS JsonCpp::JsonCpp llama_interpreter llama_chats llama_formats)
# What stands in for llama.cpp must not meet the real one in a program that links both.
set_source_files_properties(chat/llama_jinja.cpp chat/llama_stand_ins.cpp PROPERTIES
                            COMPILE_OPTIONS -fvisibility=hidden SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
weigh_layer(model)
weigh_layer(tokenizer)

weigh_layer(families)
# NAME.cpp defines NAME_families(); listing them here is what makes a family one new file.
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} families/*.cpp)
# They all have the same private names.
set_source_files_properties(${families} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
list(TRANSFORM families REPLACE "families/(.*)\\.cpp" "WEIGH_FAMILY_FILE(\\1_families)")
list(JOIN families "\n" family_lines)
file(CONFIGURE OUTPUT family_files.inc CONTENT "${family_lines}\n")
target_include_directories(weigh_families PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

weigh_layer(decode)
weigh_layer(adapter LIBS openblas)
weigh_layer(source)
