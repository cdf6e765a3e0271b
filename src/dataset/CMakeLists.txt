weigh_layer(dataset USES io)
