# pip's build takes its libraries from conda-forge, and on Linux its compiler too, so it needs no development packages.
option(WEIGH_SYSTEM_LIBRARIES "Link the system's libraries, as the build without pip does" OFF)
option(WEIGH_PORTABLE "Build the engine for every machine of this platform, not for this one" OFF)
set(WEIGH_PYTHON ${Python_EXECUTABLE} CACHE FILEPATH "" FORCE)
if(WEIGH_SYSTEM_LIBRARIES)
  return()
endif()
# The engine is built last, so say this before the rest has taken minutes.
find_program(system_compiler NAMES $ENV{CXX} c++ g++ clang++ NO_CACHE)
if(NOT system_compiler AND NOT WEIGH_PORTABLE)
  message(FATAL_ERROR "Building llama.cpp for this machine needs a C++ compiler. Install g++, or a wheel of weigh.")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/../src/run/engine/conda_forge.cmake)
weigh_conda_forge(WEIGH_LIBRARIES libraries
  cli11=2.6.2 cpp-httplib=0.43.2 fmt=12.1.0 jsoncpp=1.9.6 libcurl=8.23.0 libhwy=1.3.0 minizip=4.0.10 openblas=0.3.30
  re2=2025.11.05 simdjson=4.2.4 tbb-devel=2022.3.0 xxhash=0.8.3 yaml-cpp=0.8.0 zlib=1.3.2 pkgconf)
set(CMAKE_PREFIX_PATH ${WEIGH_LIBRARIES})
set(PKG_CONFIG_EXECUTABLE ${WEIGH_LIBRARIES}/bin/pkgconf CACHE FILEPATH "" FORCE)
unset(ENV{PKG_CONFIG_PATH})
# Its iconv.h hides the C library's.
set(Iconv_IS_BUILT_IN OFF)
add_compile_options(-ffile-prefix-map=${CMAKE_SOURCE_DIR}=weigh -ffile-prefix-map=${WEIGH_LIBRARIES}=conda-forge
                    -ffile-prefix-map=${WEIGH_LLAMA_CACHE}/source=llama.cpp)

if(NOT CMAKE_HOST_APPLE)
  weigh_use_portable_compiler(WEIGH_COMPILER)
  set(CMAKE_CXX_COMPILER $ENV{CXX})
  # Static, for src/app/wheel/serial_blas.cpp.
  set(OPENBLAS_LIBRARY ${WEIGH_LIBRARIES}/lib/libopenblas.a ${WEIGH_LIBRARIES}/lib/libgfortran.so.5)
  add_link_options(LINKER:--as-needed LINKER:-rpath-link,${WEIGH_LIBRARIES}/lib)
endif()
