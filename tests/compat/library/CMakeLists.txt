cmake_minimum_required(VERSION 3.25)
project(what_fits LANGUAGES CXX)

find_package(weigh 0.1 REQUIRED)
add_executable(what_fits what_fits.cpp)
target_link_libraries(what_fits PRIVATE weigh::weigh)
