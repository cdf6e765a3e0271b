# `cpack` makes a .tar.gz, and on Debian and its kin a .deb.
set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The weigh project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Tell what is in a language model and what fits a GPU, and write that quant")
set(CPACK_PACKAGE_DESCRIPTION "weigh counts a model from its headers, plans its memory, writes GGUF, MLX, FP8 and
other quants, and measures them against the original.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# No engine: it would work only beside the llama.cpp of the machine that made the package.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} weigh program / ${PROJECT_BINARY_DIR} weigh library /)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, make, libfmt-dev")
include(CPack)
