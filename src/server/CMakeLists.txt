find_package(PkgConfig REQUIRED)
# Debian describes it to pkg-config; Homebrew and conda-forge describe it to CMake.
find_package(httplib CONFIG QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(cpp_httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::cpp_httplib)
endif()
weigh_layer(server USES options LIBS httplib::httplib JsonCpp::JsonCpp OpenSSL::Crypto)
