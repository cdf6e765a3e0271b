weigh_layer(convert USES rounding LIBS TBB::tbb)
