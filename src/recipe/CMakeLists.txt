weigh_layer(recipe USES source LIBS JsonCpp::JsonCpp)
