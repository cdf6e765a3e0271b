find_package(TBB REQUIRED GLOBAL)
weigh_layer(convert USES recipe codecs LIBS TBB::tbb)
