weigh_layer(chat USES core)
