# Components: `program`, `library`, and `engine` where it was built. Wheel.cmake has what differs for pip.
set(generated ${PROJECT_BINARY_DIR}/generated)

# What `weigh --generate KIND` prints.
function(weigh_install_generated kind name folder)
  add_custom_command(OUTPUT ${generated}/${name} DEPENDS weigh VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND weigh --generate ${kind} > ${generated}/${name})
  add_custom_target(weigh_${kind} ALL DEPENDS ${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${folder} COMPONENT program)
endfunction()

set(programs ${CMAKE_INSTALL_BINDIR})
set(shared ${CMAKE_INSTALL_DATADIR})
if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(shared ${SKBUILD_DATA_DIR}/share)
endif()

weigh_install_generated(man weigh.1 ${shared}/man/man1)
weigh_install_generated(bash weigh ${shared}/bash-completion/completions)
weigh_install_generated(fish weigh.fish ${shared}/fish/vendor_completions.d)
weigh_install_generated(zsh _weigh ${shared}/zsh/site-functions)
if(EXISTS /etc/debian_version) # whose zsh looks only here under /usr
  install(FILES ${generated}/_weigh DESTINATION ${shared}/zsh/vendor-completions COMPONENT program)
endif()
install(FILES README.md CHANGELOG.md SECURITY.md LICENSE DESTINATION ${shared}/doc/weigh COMPONENT program)
install(DIRECTORY docs DESTINATION ${shared}/doc/weigh COMPONENT program)

install(PROGRAMS src/run/engine/weigh-build-engine DESTINATION ${programs} COMPONENT program)
install(DIRECTORY src/run/engine DESTINATION ${shared}/weigh COMPONENT program PATTERN weigh-build-engine EXCLUDE)

if(SKBUILD)
  include(cmake/Wheel.cmake)
  return()
endif()
install(TARGETS weigh COMPONENT program)
if(TARGET weigh-engine)
  install(TARGETS weigh-engine COMPONENT engine)
endif()
include(cmake/Library.cmake)
