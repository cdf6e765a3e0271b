find_package(simdjson REQUIRED GLOBAL)
weigh_layer(formats USES io LIBS simdjson::simdjson)
