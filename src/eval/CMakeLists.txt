weigh_layer(eval USES runner compare LIBS JsonCpp::JsonCpp simdjson::simdjson)
