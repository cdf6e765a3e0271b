find_package(CURL REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(Threads REQUIRED)
weigh_layer(io USES core LIBS CURL::libcurl Iconv::Iconv Threads::Threads)
