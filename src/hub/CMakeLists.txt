weigh_layer(hub USES io)
