# cmake -DROOT=FOLDER -P check_layers.cmake: fails on an include that goes against the layers.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/layers.cmake)

list(JOIN CELLSHARE_FOLDERS "|" any_folder)
foreach(folder ${CELLSHARE_FOLDERS})
  file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/${folder}/*.[ch]pp ${ROOT}/${folder}/*.[ch])
  foreach(source ${sources})
    file(STRINGS ${ROOT}/${source} includes REGEX "^#include [\"<](${any_folder}|tests|\\.\\.)/")
    foreach(line ${includes})
      string(REGEX MATCH "[\"<](${any_folder})/" found "${line}")
      # The limiter and the agent share the layout of one file.
      if(NOT CMAKE_MATCH_1 IN_LIST sees.${folder} AND NOT line MATCHES "limiter/account_file\\.h")
        message(SEND_ERROR "${source} may not ${line}; see cmake/layers.cmake")
      endif()
    endforeach()
  endforeach()
endforeach()
