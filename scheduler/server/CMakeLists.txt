cellshare_library(server UNITY PRIVATE nlohmann_json::nlohmann_json)

# The page is built into the program.
file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set(embedded "")
foreach(file ${page_files})
  get_filename_component(name ${file} NAME)
  file(READ ${file} content)
  string(APPEND embedded "{\"${name}\", R\"embedded(${content})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
configure_file(page/page_files.cpp.in ${page_source} @ONLY)
# On its own, so that a change to the page doesn't compile the server again.
set_source_files_properties(${page_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(server PRIVATE ${page_source})
