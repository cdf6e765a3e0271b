find_package(fmt REQUIRED GLOBAL)
find_package(jsoncpp REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
# Its pkg-config file asks for an older C++.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
find_package(OpenSSL REQUIRED GLOBAL COMPONENTS Crypto)
weigh_layer(core LIBS OpenSSL::Crypto JsonCpp::JsonCpp PkgConfig::re2)
target_link_libraries(weigh_core PUBLIC fmt::fmt)
