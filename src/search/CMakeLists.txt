weigh_layer(search USES eval LIBS TBB::tbb)
