weigh_layer(core LIBS OpenSSL::Crypto JsonCpp::JsonCpp PkgConfig::re2)
# It sets how OpenSSL's headers are read.
set_source_files_properties(core/listed_hash.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

weigh_layer(codecs LIBS hwy::hwy)
# Highway includes each file once for every instruction set.
set_target_properties(weigh_codecs PROPERTIES UNITY_BUILD OFF)

weigh_layer(io LIBS CURL::libcurl Iconv::Iconv Threads::Threads ZLIB::ZLIB)
# GCC takes a batched file for a header, in which a class may not hold a private type.
set_source_files_properties(io/http_client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

weigh_layer(cache LIBS PkgConfig::xxhash)
# It changes with every source, and so is compiled by itself.
set_source_files_properties(cache/methods.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
