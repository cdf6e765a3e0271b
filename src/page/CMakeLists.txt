weigh_layer(page USES report LIBS JsonCpp::JsonCpp)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/web web/*.js)
# A later style sheet overrides an earlier one.
weigh_embed(weigh_page web_files ${CMAKE_CURRENT_SOURCE_DIR}/web ${modules}
            colours.css frame.css widgets.css stack.css charts.css live.css narrow.css)
