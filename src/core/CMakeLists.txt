find_package(fmt REQUIRED GLOBAL)
find_package(jsoncpp REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
# Its pkg-config file asks for an older C++.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
find_package(OpenSSL REQUIRED GLOBAL COMPONENTS Crypto)
weigh_layer(core LIBS OpenSSL::Crypto JsonCpp::JsonCpp PkgConfig::re2)
target_link_libraries(weigh_core PUBLIC fmt::fmt)

# For the layers that multiply matrices: the build without threads of its own. blas_lock.h says why.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-serial REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-serial openblas REQUIRED)
add_library(openblas INTERFACE IMPORTED GLOBAL)
target_link_libraries(openblas INTERFACE ${OPENBLAS_LIBRARY})
target_include_directories(openblas INTERFACE ${OPENBLAS_INCLUDE_DIR})

# It sets how OpenSSL's headers are read.
set_source_files_properties(listed_hash.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
