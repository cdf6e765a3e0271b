find_package(hwy REQUIRED GLOBAL)
weigh_layer(codecs USES core LIBS hwy::hwy)
