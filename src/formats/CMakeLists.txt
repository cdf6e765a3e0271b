find_package(simdjson REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET GLOBAL minizip)
weigh_layer(formats USES io LIBS JsonCpp::JsonCpp simdjson::simdjson PkgConfig::minizip)
