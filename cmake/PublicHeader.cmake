# A script: joins FROM/weigh.h and the headers that it includes into the one file TO, so that no path inside src
# becomes part of the interface.
cmake_minimum_required(VERSION 3.25)

function(append_header name)
  get_property(is_done GLOBAL PROPERTY done_${name})
  if(is_done)
    return()
  endif()
  set_property(GLOBAL PROPERTY done_${name} TRUE)
  file(READ ${FROM}/${name} text)
  string(REGEX MATCHALL "#include \"[^\"]+" included "${text}")
  list(TRANSFORM included REPLACE "#include \"" "")
  foreach(header IN LISTS included)
    append_header(${header})
  endforeach()
  string(REGEX REPLACE "#include \"[^\n]+\n|#pragma once\n" "" text "${text}")
  file(APPEND ${TO} "\n${text}")
endfunction()

file(WRITE ${TO} "#pragma once\n")
append_header(weigh.h)
