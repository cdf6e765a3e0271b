weigh_layer(search USES calibrate LIBS TBB::tbb)
