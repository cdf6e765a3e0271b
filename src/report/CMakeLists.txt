find_package(OpenSSL REQUIRED GLOBAL COMPONENTS Crypto)
weigh_layer(report USES hub fit convert LIBS JsonCpp::JsonCpp OpenSSL::Crypto)
