weigh_layer(model USES formats)
