# Run by CPack. Depends on the packages that NVIDIA's libraries came from. A toolkit from an archive
# or a wheel is unknown to dpkg, so then NVIDIA's packages are only recommended: depending on them
# would keep the package off the very machine that built it.

set(recommended ${CPACK_SACCADE_OPTIONAL})
foreach(pair ${CPACK_SACCADE_NVIDIA})
  string(REGEX MATCH "^(.*)=(.*)$" pair "${pair}")
  set(usual_package ${CMAKE_MATCH_2})
  get_filename_component(library "${CMAKE_MATCH_1}" REALPATH)
  get_filename_component(folder "${library}" DIRECTORY)
  list(APPEND CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${folder}")
  execute_process(COMMAND dpkg-query --search "${library}" OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([a-z0-9][a-z0-9.+-]*):")
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CMAKE_MATCH_1}")
  else()
    message("${library} is from no package, so ${usual_package} is only recommended")
    list(APPEND recommended ${usual_package})
  endif()
endforeach()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
