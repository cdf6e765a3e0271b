weigh_layer(fit USES recipe)
