# Builds the pinned llama.cpp once for this machine, in the user's cache, and prints the prefix that holds it:
#   cmake [-DNAME=VALUE...] -P build_llama.cmake
# BACKENDS  any of cpu, cuda, metal and vulkan. By default WEIGH_BACKENDS, or the best that the machine can build.
# PORTABLE  a CPU backend for each kind of processor, and backends that load only where they can run
# PROGRAMS  llama.cpp's programs to build beside llama-server
# OPTIONS   more options for its CMake
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/llama_source.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/backends.cmake)

weigh_backend_options(backends backend_options ${BACKENDS})
set(options
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON
  -DGIT_EXE=OFF -DLLAMA_BUILD_COMMIT=${WEIGH_LLAMA_COMMIT} -DLLAMA_ALL_WARNINGS=OFF
  -DLLAMA_BUILD_APP=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_TOOLS_INSTALL=OFF
  # So it fetches nothing, as it builds or as it runs.
  -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
  ${backend_options} ${OPTIONS})
if(APPLE)
  list(APPEND options -DCMAKE_INSTALL_RPATH=@loader_path/../lib)
else()
  list(APPEND options "-DCMAKE_INSTALL_RPATH=$ORIGIN/../lib")
endif()
if(PORTABLE)
  list(APPEND options -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON)
elseif(EXISTS /proc/cpuinfo)
  # Machines that share a home folder need not share a processor.
  file(STRINGS /proc/cpuinfo processor REGEX "^(flags|Features)" LIMIT_COUNT 1)
endif()

string(SHA256 key "${options}${processor}")
string(SUBSTRING ${key} 0 8 key)
string(JOIN - name ${backends} ${key})
set(prefix ${WEIGH_LLAMA_CACHE}/${name})
set(work ${prefix}/work)

function(run)
  execute_process(COMMAND ${CMAKE_COMMAND} ${ARGN} RESULT_VARIABLE failed
                  OUTPUT_FILE ${prefix}/build.log ERROR_FILE ${prefix}/build.log)
  if(failed)
    message(FATAL_ERROR "llama.cpp did not build: see ${prefix}/build.log. WEIGH_BACKENDS=cpu builds it without "
                        "a GPU, and WEIGH_LLAMA names an installation of your own.")
  endif()
endfunction()

function(build_programs)
  weigh_llama_source(source)
  message(NOTICE "weigh: building llama.cpp (${backends}) in ${prefix}. This takes some minutes, once.")
  find_program(ninja ninja)
  if(ninja AND (EXISTS ${work}/build.ninja OR NOT EXISTS ${work}/CMakeCache.txt))
    # Named each time, since the one that pip brought for an earlier build is gone.
    set(generator -G Ninja -DCMAKE_MAKE_PROGRAM=${ninja})
  endif()
  run(-S ${source} -B ${work} ${generator} ${options})
  set(jobs "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  if(NOT jobs)
    cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  endif()
  run(--build ${work} --parallel ${jobs} --target ${ARGN})
  run(--install ${work} --prefix ${prefix})
  # Its own rules install either every program or only the server, and that without its library.
  file(GLOB libraries ${work}/bin/libllama-*-impl.*)
  file(COPY ${libraries} DESTINATION ${prefix}/lib)
  foreach(program IN LISTS ARGN)
    file(COPY ${work}/bin/${program} DESTINATION ${prefix}/bin)
    file(TOUCH ${work}/${program}.installed)
  endforeach()
endfunction()

file(LOCK ${prefix}/lock)
foreach(program llama-server ${PROGRAMS})
  if(NOT EXISTS ${work}/${program}.installed)
    list(APPEND missing ${program})
  endif()
endforeach()
if(missing)
  build_programs(${missing})
endif()
execute_process(COMMAND ${CMAKE_COMMAND} -E echo ${prefix})
