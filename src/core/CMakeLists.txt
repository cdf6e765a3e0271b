find_package(fmt REQUIRED GLOBAL)
find_package(jsoncpp REQUIRED GLOBAL)
weigh_layer(core LIBS JsonCpp::JsonCpp)
target_link_libraries(weigh_core PUBLIC fmt::fmt)
