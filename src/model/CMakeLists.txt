saccade_library(model PUBLIC saccade_tasks
                PRIVATE onnx_schema CURL::libcurl nlohmann_json::nlohmann_json PkgConfig::yaml)

# The catalog is built in as a string literal, so that the program needs no file beside it.
set(catalog_file ${PROJECT_SOURCE_DIR}/models/catalog.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalog_file})
file(READ ${catalog_file} catalog_text)
file(CONFIGURE OUTPUT catalog_text.inc CONTENT "R\"yaml(@catalog_text@)yaml\"\n" @ONLY)
target_include_directories(saccade_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
