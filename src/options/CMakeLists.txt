find_package(CLI11 REQUIRED)
weigh_layer(options USES page LIBS CLI11::CLI11)
# Parsing arguments takes no time; optimising CLI11 doubles the longest compilation.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
