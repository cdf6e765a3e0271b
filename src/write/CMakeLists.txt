weigh_layer(rounding LIBS TBB::tbb)
weigh_layer(convert LIBS TBB::tbb)
