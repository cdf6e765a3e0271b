add_executable(codec_bench EXCLUDE_FROM_ALL codecs.cpp)
target_include_directories(codec_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(codec_bench PRIVATE weigh_codecs hwy::hwy ${CMAKE_DL_LIBS})
