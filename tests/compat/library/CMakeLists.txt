cmake_minimum_required(VERSION 3.25)
project(released_api LANGUAGES CXX)

find_package(weigh 0.1 REQUIRED)
add_executable(released_api released_api.cpp)
target_link_libraries(released_api PRIVATE weigh::weigh)

# Apart from the program, which must get by with <weigh/weigh.h>.
file(STRINGS ../released/headers.txt includes)
list(TRANSFORM includes REPLACE "^(.+)$" "#include <\\1>\n")
file(WRITE ${PROJECT_BINARY_DIR}/released_headers.cpp ${includes})
add_library(released_headers OBJECT ${PROJECT_BINARY_DIR}/released_headers.cpp)
target_link_libraries(released_headers PRIVATE weigh::weigh)
