weigh_layer(recipe USES source chat LIBS JsonCpp::JsonCpp)
