weigh_layer(cli USES server)

add_executable(weigh ${PROJECT_SOURCE_DIR}/src/main.cpp)
target_link_libraries(weigh PRIVATE weigh_cli)
