weigh_layer(hub USES io LIBS JsonCpp::JsonCpp)
