find_package(TBB REQUIRED GLOBAL)
# The build without threads of its own; blas_lock.h says why.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-serial REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-serial openblas REQUIRED)
weigh_layer(rounding USES recipe LIBS TBB::tbb ${OPENBLAS_LIBRARY})
target_include_directories(weigh_rounding SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
