weigh_layer(calibrate USES runner LIBS TBB::tbb)
