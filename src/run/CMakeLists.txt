# A program of its own, of which the layers see only protocol.h.
add_subdirectory(engine)

weigh_layer(runner LIBS TBB::tbb JsonCpp::JsonCpp ${CMAKE_DL_LIBS})
file(GLOB_RECURSE texts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/runner/texts runner/texts/*)
weigh_embed(weigh_runner built_in_texts ${CMAKE_CURRENT_SOURCE_DIR}/runner/texts ${texts})

weigh_layer(calibrate LIBS TBB::tbb)
weigh_layer(search LIBS TBB::tbb)
weigh_layer(compare)
weigh_layer(eval LIBS JsonCpp::JsonCpp simdjson::simdjson)
