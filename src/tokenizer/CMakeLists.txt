weigh_layer(tokenizer USES model)
