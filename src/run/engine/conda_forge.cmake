# Tools and libraries from conda-forge, where the system's are missing or too old. The library py-rattler installs
# them, so no conda program is needed.
include_guard()
include(${CMAKE_CURRENT_LIST_DIR}/llama_source.cmake)
cmake_path(REPLACE_FILENAME WEIGH_LLAMA_CACHE conda-forge OUTPUT_VARIABLE WEIGH_CONDA_CACHE)

# weigh_conda_forge(RESULT NAME [OPTIONAL] SPEC...) sets RESULT to a prefix with those packages, which is made once
# for this machine. If that fails, an OPTIONAL one is empty.
function(weigh_conda_forge result name)
  cmake_parse_arguments(PARSE_ARGV 2 arg OPTIONAL "" "")
  set(specs ${arg_UNPARSED_ARGUMENTS})
  string(SHA256 key "${specs}")
  string(SUBSTRING ${key} 0 8 key)
  set(prefix ${WEIGH_CONDA_CACHE}/${name}-${key})
  set(${result} ${prefix} PARENT_SCOPE)
  file(LOCK ${WEIGH_CONDA_CACHE}/lock GUARD FUNCTION)
  if(EXISTS ${prefix}/complete)
    return()
  endif()
  message(NOTICE "weigh: downloading the ${name} packages from conda-forge into ${prefix}")
  find_program(WEIGH_PYTHON NAMES python3 python)
  set(rattler ${WEIGH_CONDA_CACHE}/rattler)
  file(REMOVE_RECURSE ${prefix} ${rattler})
  set(python ${CMAKE_COMMAND} -E env --unset=PYTHONNOUSERSITE PYTHONPATH=${rattler} ${WEIGH_PYTHON})
  execute_process(COMMAND ${python} -m pip install --quiet --no-deps --only-binary :all: --target ${rattler}
                          py-rattler==0.30.0 RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT failed)
    execute_process(COMMAND ${python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/conda_forge.py ${prefix} ${specs}
                    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  endif()
  file(REMOVE_RECURSE ${rattler})
  if(NOT failed)
    file(TOUCH ${prefix}/complete)
    return()
  endif()
  string(REGEX REPLACE "Traceback[^\n]*\n( [^\n]*\n)*" "" log "${log}")
  set(problem "The ${name} packages could not be downloaded. That needs Python's pip, and conda-forge or a mirror of \
it in WEIGH_CONDA_CHANNEL.\n${log}")
  if(NOT arg_OPTIONAL)
    message(FATAL_ERROR "${problem}")
  endif()
  message(NOTICE "weigh: ${problem}")
  set(${result} "" PARENT_SCOPE)
endfunction()

# Sets CC, CXX and LDFLAGS for a GCC whose programs run on any Linux with glibc 2.28, and `result` to its prefix.
function(weigh_use_portable_compiler result)
  cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
  string(REPLACE x86_64 64 platform linux-${processor})
  weigh_conda_forge(prefix compiler gxx_impl_${platform}=14.3.0 sysroot_${platform}=2.28)
  set(ENV{CC} ${prefix}/bin/${processor}-conda-linux-gnu-gcc)
  set(ENV{CXX} ${prefix}/bin/${processor}-conda-linux-gnu-g++)
  # Its linker does not find OpenMP's library by itself, where another library needs that.
  set(ENV{LDFLAGS} -Wl,-rpath-link,${prefix}/lib)
  set(${result} ${prefix} PARENT_SCOPE)
endfunction()

# Sets `result` to the two prefixes of a Vulkan SDK. With OPTIONAL, it is empty where they cannot be had.
function(weigh_fetch_vulkan_sdk result)
  weigh_conda_forge(prefix vulkan ${ARGN} libvulkan-headers=1.4.341.0 libvulkan-loader=1.4.341.0
                    spirv-headers=1.4.341.0)
  set(${result} "" PARENT_SCOPE)
  if(prefix)
    # Apart, since those headers would hold spirv-tools to a release that refuses some of llama.cpp's shaders.
    weigh_conda_forge(compiler glslc ${ARGN} shaderc=2026.3 glslang=16.6.0 spirv-tools=2026.4)
  endif()
  if(prefix AND compiler)
    set(${result} ${prefix} ${compiler} PARENT_SCOPE)
  endif()
endfunction()

# By itself, it prints the prefix of one tool: cmake -DPACKAGE=NAME=VERSION -P conda_forge.cmake
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  weigh_conda_forge(prefix tool ${PACKAGE})
  execute_process(COMMAND ${CMAKE_COMMAND} -E echo ${prefix})
endif()
