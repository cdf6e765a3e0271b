weigh_layer(runner USES convert dataset engine fit LIBS TBB::tbb JsonCpp::JsonCpp ${CMAKE_DL_LIBS})
file(GLOB_RECURSE texts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/texts texts/*)
weigh_embed(weigh_runner built_in_texts ${CMAKE_CURRENT_SOURCE_DIR}/texts ${texts})
