weigh_layer(report USES search LIBS JsonCpp::JsonCpp)
