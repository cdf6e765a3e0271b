find_package(TBB REQUIRED GLOBAL)
# The OpenMP build of OpenBLAS: Debian's serial one has no locks, and gives wrong products when two threads call it.
# The pthread one starts its threads in every command.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)
weigh_layer(convert USES recipe codecs LIBS TBB::tbb ${OPENBLAS_LIBRARY})
target_include_directories(weigh_convert SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
