weigh_layer(compare USES recipe)
