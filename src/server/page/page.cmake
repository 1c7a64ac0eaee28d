# Each file of web/ is built in as a string literal, so that the program needs no file beside it.
set(web_entries "")
function(embed_in_page name text)
  string(SHA256 hash "${text}")
  set(web_entries "${web_entries}Asset{\"/${name}\", \"${hash}\", R\"asset(${text})asset\"sv},\n"
      PARENT_SCOPE)
endfunction()

set(web_folder ${CMAKE_CURRENT_LIST_DIR}/web)
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS RELATIVE ${web_folder}
     ${web_folder}/*.html ${web_folder}/*.css ${web_folder}/*.js ${web_folder}/*.svg)
foreach(name IN LISTS web_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_folder}/${name})
  file(READ ${web_folder}/${name} text)
  embed_in_page(${name} "${text}")
endforeach()

# So is the system's Chart.js, headed by the licence that every copy of it must carry.
find_file(SACCADE_CHART_JS NAMES chart.umd.min.js chart.umd.js chart.min.js
          PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH DOC "Chart.js 3.9 or later, as UMD")
find_file(SACCADE_CHART_JS_LICENSE copyright PATHS /usr/share/doc/libjs-chart.js NO_DEFAULT_PATH
          DOC "The licence of Chart.js")
if(NOT SACCADE_CHART_JS OR NOT SACCADE_CHART_JS_LICENSE)
  message(FATAL_ERROR "The web page needs Chart.js. Install libjs-chart.js, or name its script and "
                      "its licence with -DSACCADE_CHART_JS=FILE -DSACCADE_CHART_JS_LICENSE=FILE.")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${SACCADE_CHART_JS})
file(READ ${SACCADE_CHART_JS_LICENSE} notice)
string(REPLACE "\n" "\n// " notice "// ${notice}")
file(READ ${SACCADE_CHART_JS} text)
embed_in_page(vendor/chart.js "${notice}\n${text}")

file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/page_assets.inc CONTENT "@web_entries@" @ONLY)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/assets.cpp
                            PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
