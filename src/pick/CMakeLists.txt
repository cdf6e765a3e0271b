weigh_layer(pick USES quantize eval)
