# libweigh, for find_package(weigh). It is shared, so that its users need the headers of fmt and nothing else.
add_library(library SHARED)
foreach(layer IN LISTS WEIGH_LIBRARY_LAYERS)
  target_sources(library PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(library PUBLIC fmt::fmt PRIVATE weigh_page)
target_compile_features(library PUBLIC cxx_std_20)
set_target_properties(library PROPERTIES OUTPUT_NAME weigh EXPORT_NAME weigh VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weigh)
install(TARGETS library EXPORT weigh-targets COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT weigh-targets NAMESPACE weigh:: DESTINATION ${package_folder} COMPONENT library)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(weigh-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/weigh-config.cmake ${PROJECT_BINARY_DIR}/weigh-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

set(header ${PROJECT_BINARY_DIR}/include/weigh/weigh.h)
add_custom_target(public_header ALL VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_SOURCE_DIR}/src -DTO=${header} -P ${PROJECT_SOURCE_DIR}/cmake/PublicHeader.cmake)
install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weigh COMPONENT library)
