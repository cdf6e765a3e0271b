find_package(CURL REQUIRED GLOBAL)
find_package(Threads REQUIRED)
weigh_layer(io USES core LIBS CURL::libcurl Threads::Threads)
