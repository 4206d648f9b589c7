cellshare_library(server UNITY PRIVATE nlohmann_json::nlohmann_json)

# The page is built into the program.
foreach(file index.html page.css page.js)
  string(MAKE_C_IDENTIFIER ${file} name)
  file(READ page/${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
endforeach()
configure_file(page/page_files.cpp.in page_files.cpp @ONLY)
target_sources(server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
