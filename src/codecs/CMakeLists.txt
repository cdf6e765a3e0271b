find_package(hwy REQUIRED GLOBAL)
weigh_layer(codecs USES core LIBS hwy::hwy)
# Highway includes each file once for every instruction set.
set_target_properties(weigh_codecs PROPERTIES UNITY_BUILD OFF)
