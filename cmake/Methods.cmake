# Gives each layer a version: a hash of its sources and of those of the layers before it, which are all that it can
# use. The cache and the partial files go by these, so that no change of a method can be forgotten.
function(weigh_write_methods layers path)
  set(version "")
  set(rows "")
  foreach(folder IN LISTS layers)
    file(GLOB_RECURSE sources ${folder}/*.cpp ${folder}/*.h)
    foreach(source IN LISTS sources)
      file(SHA256 ${source} hash)
      string(SHA256 version "${version}${hash}")
    endforeach()
    cmake_path(GET folder FILENAME name)
    string(SUBSTRING ${version} 0 12 short)
    string(APPEND rows "{\"${name}\", \"${short}\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${path} CONTENT "${rows}")
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  weigh_write_methods("${LAYERS}" ${TO})
  return()
endif()

get_property(folders GLOBAL PROPERTY WEIGH_LAYER_FOLDERS)
set(methods ${PROJECT_BINARY_DIR}/methods/methods.inc)
# Now for the linter, which builds nothing, and again whenever a source changes.
weigh_write_methods("${folders}" ${methods})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp ${PROJECT_SOURCE_DIR}/src/*.h)
add_custom_command(OUTPUT ${methods} DEPENDS ${sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DLAYERS=${folders}" -DTO=${methods} -P ${CMAKE_CURRENT_LIST_FILE})
add_custom_target(methods DEPENDS ${methods})
add_dependencies(weigh_cache methods)
target_include_directories(weigh_cache PRIVATE ${PROJECT_BINARY_DIR}/methods)
