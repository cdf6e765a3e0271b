find_package(CURL REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED GLOBAL)
weigh_layer(io USES core LIBS CURL::libcurl Iconv::Iconv Threads::Threads ZLIB::ZLIB)

# GCC takes a batched file for a header, in which a class may not hold a private type.
set_source_files_properties(http_client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
