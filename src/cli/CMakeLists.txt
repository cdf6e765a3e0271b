find_package(CLI11 REQUIRED)
weigh_layer(cli USES page LIBS CLI11::CLI11)
target_compile_definitions(weigh_cli PRIVATE WEIGH_VERSION="${PROJECT_VERSION}")
# Parsing arguments takes no time; optimising CLI11 doubles the longest compilation.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(weigh ${PROJECT_SOURCE_DIR}/src/main.cpp)
target_link_libraries(weigh PRIVATE weigh_cli)
