weigh_layer(cache USES hub)
