weigh_layer(decode USES model codecs)
