weigh_layer(recipe USES model)
