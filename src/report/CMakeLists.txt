weigh_layer(report USES hub fit convert LIBS JsonCpp::JsonCpp)
