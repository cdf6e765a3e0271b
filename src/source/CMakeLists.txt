weigh_layer(source USES cache adapter)
