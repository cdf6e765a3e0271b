weigh_layer(recipe USES model LIBS JsonCpp::JsonCpp)
