weigh_layer(quantize USES search)
