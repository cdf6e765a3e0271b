weigh_layer(adapter USES decode families hub LIBS openblas)
