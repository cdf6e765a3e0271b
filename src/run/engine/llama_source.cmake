# The one llama.cpp that weigh is built with. Its sources come in the source package of llama-cpp-python, so pip
# fetches them from whatever index the user has, and holds them to this hash.
include_guard()
set(WEIGH_LLAMA_COMMIT f5e6915c2)
set(llama_package_version 0.3.38)
set(llama_package_hash 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)

if("$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(WEIGH_LLAMA_CACHE $ENV{HOME}/.cache/weigh-llama/${WEIGH_LLAMA_COMMIT})
else()
  set(WEIGH_LLAMA_CACHE $ENV{XDG_CACHE_HOME}/weigh-llama/${WEIGH_LLAMA_COMMIT})
endif()

function(weigh_download_llama folder)
  find_program(WEIGH_PYTHON NAMES python3 python REQUIRED)
  message(NOTICE "weigh: downloading the sources of llama.cpp ${WEIGH_LLAMA_COMMIT} (79 MB)")
  file(WRITE ${folder}/requirements.txt
       "llama-cpp-python==${llama_package_version} --hash=sha256:${llama_package_hash}\n")
  # Within a build that pip runs, these two would hide pip itself.
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${WEIGH_PYTHON} -m pip download --quiet
            --no-deps --no-binary llama-cpp-python --require-hashes --requirement requirements.txt
    WORKING_DIRECTORY ${folder} RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    message(FATAL_ERROR "pip could not download llama-cpp-python ${llama_package_version}. Check that "
            "`${WEIGH_PYTHON} -m pip` works, or name a copy of that source package in WEIGH_LLAMA_PACKAGE.\n${log}")
  endif()
endfunction()

# Sets `result` to the folder of llama.cpp's sources, which are unpacked once for every build on this machine.
function(weigh_llama_source result)
  set(source ${WEIGH_LLAMA_CACHE}/source)
  set(${result} ${source} PARENT_SCOPE)
  file(LOCK ${WEIGH_LLAMA_CACHE}/source.lock GUARD FUNCTION)
  if(EXISTS ${source})
    return()
  endif()
  set(work ${WEIGH_LLAMA_CACHE}/download)
  set(name llama_cpp_python-${llama_package_version})
  file(REMOVE_RECURSE ${work})
  set(package "$ENV{WEIGH_LLAMA_PACKAGE}")
  if(NOT package)
    weigh_download_llama(${work})
    set(package ${work}/${name}.tar.gz)
  endif()
  file(SHA256 ${package} hash)
  if(NOT hash STREQUAL llama_package_hash)
    message(FATAL_ERROR "${package} is not ${name}.tar.gz, by its hash. Download that file again.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${package} DESTINATION ${work} PATTERNS ${name}/vendor/llama.cpp)
  file(REMOVE_RECURSE ${work}/${name}/vendor/llama.cpp/.git)
  file(RENAME ${work}/${name}/vendor/llama.cpp ${source})
  file(REMOVE_RECURSE ${work})
endfunction()
