find_package(TBB REQUIRED GLOBAL)
weigh_layer(rounding USES recipe LIBS TBB::tbb)
