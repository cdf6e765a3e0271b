weigh_layer(publish USES quantize eval LIBS JsonCpp::JsonCpp)
