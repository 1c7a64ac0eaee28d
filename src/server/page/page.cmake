# Each file of web/ is built in as a string literal, so that the program needs no file beside it.
set(web_folder ${CMAKE_CURRENT_LIST_DIR}/web)
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS RELATIVE ${web_folder}
     ${web_folder}/*.html ${web_folder}/*.css ${web_folder}/*.js ${web_folder}/*.svg)
set(web_entries "")
foreach(name IN LISTS web_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_folder}/${name})
  file(READ ${web_folder}/${name} text)
  string(SHA256 hash "${text}")
  string(APPEND web_entries "Asset{\"/${name}\", \"${hash}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/page_assets.inc CONTENT "@web_entries@" @ONLY)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/assets.cpp
                            PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
