weigh_layer(source USES cache decode families)
