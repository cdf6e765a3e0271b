# What pip installs. The folder weigh/lib holds the program, the engine and every library, each of which looks only
# there. The program and the Python package share one copy of the layers.
set(library_folder ${PROJECT_BINARY_DIR}/wheel/lib)
add_library(weigh-core SHARED src/app/wheel/python_interface.cpp $<TARGET_OBJECTS:weigh_cli>)
target_link_libraries(weigh-core PRIVATE weigh_cli)
target_link_options(weigh-core PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL,--no-undefined>")
if(WEIGH_COMPILER)
  target_sources(weigh-core PRIVATE src/app/wheel/serial_blas.cpp)
  target_link_options(weigh-core PRIVATE LINKER:--wrap=openblas_num_threads_env,--wrap=blas_thread_init)
  # cpp-httplib looks names up with it, and glibc 2.28 keeps it apart.
  set_property(TARGET httplib::httplib APPEND PROPERTY INTERFACE_LINK_LIBRARIES anl)
endif()
target_link_libraries(weigh PRIVATE weigh-core fmt::fmt)
target_include_directories(weigh PRIVATE src)
set_target_properties(weigh weigh-core PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>
                                                  INSTALL_RPATH_USE_LINK_PATH ${WEIGH_SYSTEM_LIBRARIES})
install(TARGETS weigh weigh-core DESTINATION weigh/lib)
configure_file(src/app/wheel/weigh.in wheel/weigh @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/wheel/weigh DESTINATION ${SKBUILD_SCRIPTS_DIR})

# Apart from this build, since an engine for this machine takes the compiler that its CUDA toolkit does.
add_custom_target(engine ALL USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${library_folder} -DPORTABLE=${WEIGH_PORTABLE} -DWEIGH_PYTHON=${WEIGH_PYTHON}
          -P ${PROJECT_SOURCE_DIR}/src/run/engine/build_engine.cmake)
add_dependencies(engine weigh)
install(DIRECTORY ${library_folder} DESTINATION weigh USE_SOURCE_PERMISSIONS)

set(licences ${SKBUILD_METADATA_DIR}/licenses)
include(src/run/engine/llama_source.cmake)
weigh_llama_source(llama)
install(FILES ${llama}/LICENSE DESTINATION ${licences}/llama.cpp)
file(GLOB_RECURSE vendored RELATIVE ${llama} ${llama}/licenses/* ${llama}/vendor/*LICENSE*)
foreach(file IN LISTS vendored)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES ${llama}/${file} DESTINATION ${licences}/llama.cpp/${folder})
endforeach()
if(WEIGH_SYSTEM_LIBRARIES)
  return()
endif()

set(prefixes ${WEIGH_LIBRARIES})
set(binaries weigh libweigh-core${CMAKE_SHARED_LIBRARY_SUFFIX})
if(WEIGH_PORTABLE)
  set(binaries weigh weigh-engine llama-server lib*)
  if(NOT APPLE)
    weigh_fetch_vulkan_sdk(vulkan)
    list(GET vulkan 0 loader)
    list(APPEND prefixes ${loader})
  endif()
endif()
foreach(prefix IN LISTS prefixes)
  install(DIRECTORY ${prefix}/licenses/ DESTINATION ${licences})
endforeach()
if(WEIGH_COMPILER)
  # The packages of GCC's libraries hold the exception, but not the licence that it is an exception to.
  file(GLOB gpl ${WEIGH_COMPILER}/licenses/binutils*/COPYING3)
  install(FILES ${gpl} ${WEIGH_COMPILER}/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION DESTINATION ${licences}/gcc)
endif()
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND [[${WEIGH_PYTHON}]] [[${PROJECT_SOURCE_DIR}/cmake/bundle.py]] \"\${CMAKE_INSTALL_PREFIX}/weigh/lib\"
          [[${CMAKE_STRIP}]] [[${prefixes}]] [[${binaries}]])")
