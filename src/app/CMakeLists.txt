weigh_layer(quantize)
weigh_layer(pick)
weigh_layer(publish LIBS JsonCpp::JsonCpp)

weigh_layer(report LIBS JsonCpp::JsonCpp TBB::tbb)
set_source_files_properties(report/version.cpp PROPERTIES COMPILE_DEFINITIONS WEIGH_VERSION="${PROJECT_VERSION}")

weigh_layer(page LIBS JsonCpp::JsonCpp)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page/web page/web/*.js)
# A later style sheet overrides an earlier one.
weigh_embed(weigh_page web_files ${CMAKE_CURRENT_SOURCE_DIR}/page/web ${modules}
            colours.css frame.css widgets.css stack.css charts.css live.css narrow.css)

# The C++ library holds the layers up to here. The rest are its front ends.
get_property(layers GLOBAL PROPERTY WEIGH_LAYERS)
set(WEIGH_LIBRARY_LAYERS ${layers} PARENT_SCOPE)

weigh_layer(options LIBS CLI11::CLI11)
# Parsing arguments takes no time; optimising CLI11 doubles the longest compilation.
set_source_files_properties(options/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

weigh_layer(server LIBS httplib::httplib JsonCpp::JsonCpp OpenSSL::Crypto)
weigh_layer(cli)

add_executable(weigh main.cpp)
weigh_require_unique_names(weigh)
# A wheel's program takes the layers from the library that Python loads.
if(NOT SKBUILD)
  target_link_libraries(weigh PRIVATE weigh_cli)
  # Otherwise CMake ends its library path in an empty entry, and ./weigh would take libraries from the current folder.
  set_target_properties(weigh PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()
