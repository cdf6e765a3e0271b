weigh_layer(eval USES convert engine fit hub LIBS TBB::tbb JsonCpp::JsonCpp ${CMAKE_DL_LIBS})
file(GLOB_RECURSE texts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/texts texts/*)
weigh_embed(weigh_eval built_in_texts ${CMAKE_CURRENT_SOURCE_DIR}/texts ${texts})
