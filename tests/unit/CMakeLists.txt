find_package(GTest REQUIRED)

# One test program for each layer that has a folder here, as it has in src.
add_custom_target(unit_tests)
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*)
list(FILTER folders EXCLUDE REGEX ^support/)
foreach(folder ${folders})
  cmake_path(GET folder FILENAME layer)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${layer}_test EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${layer}_test PRIVATE .)
  # Test bodies gain nothing from optimisation, and compile twice as fast without it.
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE GTest::gtest_main)
  # The engine is a program, and its product needs no llama.cpp.
  if(layer STREQUAL engine)
    target_sources(engine_test PRIVATE ${PROJECT_SOURCE_DIR}/src/run/engine/integer_product.cpp)
    target_include_directories(engine_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
  else()
    target_link_libraries(${layer}_test PRIVATE weigh_${layer})
  endif()
  # The tests make a Model as the product does.
  if(layer STREQUAL model)
    target_link_libraries(${layer}_test PRIVATE weigh_families)
  endif()
  add_dependencies(unit_tests ${layer}_test)
  add_test(NAME ${layer} COMMAND ${layer}_test)
endforeach()
