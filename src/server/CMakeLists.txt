saccade_find_plain(prometheus HEADER prometheus/text_serializer.h LIBRARIES prometheus-cpp-core)
saccade_library(server PUBLIC saccade_service
                PRIVATE boost prometheus nlohmann_json::nlohmann_json OpenSSL::Crypto)

set(openapi_file ${PROJECT_SOURCE_DIR}/docs/openapi.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${openapi_file})
file(READ ${openapi_file} openapi_text)
file(CONFIGURE OUTPUT openapi_text.inc CONTENT "R\"yaml(@openapi_text@)yaml\"\n" @ONLY)
target_include_directories(saccade_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(routes.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

include(page/page.cmake)
