find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(isokern_catch STATIC catch_main.cpp)
  target_link_libraries(isokern_catch PUBLIC Catch2::Catch2)
  target_compile_features(isokern_catch PUBLIC cxx_std_20)
  target_compile_options(isokern_catch PRIVATE -O0)
else()
  add_library(isokern_catch INTERFACE)
  target_link_libraries(isokern_catch INTERFACE Catch2::Catch2WithMain)
endif()

# One program from the files of a folder, and one CTest test for each file.
function(isokern_add_tests folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.cpp" OUTPUT_VARIABLE sources)
  add_executable(isokern_${folder}_tests ${sources})
  isokern_configure(isokern_${folder}_tests)
  target_compile_options(isokern_${folder}_tests PRIVATE -O0)
  target_link_libraries(isokern_${folder}_tests PRIVATE isokern_catch Threads::Threads)
  foreach(name IN LISTS ARGN)
    add_test(NAME ${folder}.${name} COMMAND isokern_${folder}_tests --filenames-as-tags "[#${name}]~[.]" --warn NoAssertions)
  endforeach()
endfunction()

# Through the shared library, as users see it.
isokern_add_tests(api
  arrays bad_input cache devices exp language large mistakes random_kernels random_views shapes threads wrap)
target_link_libraries(isokern_api_tests PRIVATE isokern::isokern)
# These fill a device's memory.
set_tests_properties(api.bad_input api.large PROPERTIES RUN_SERIAL ON)

# On the library's parts.
set(internal_tests ir limits lowering pools)
if("cuda" IN_LIST isokern_vendors)
  list(APPEND internal_tests nvrtc)
endif()
isokern_add_tests(internal ${internal_tests})
target_link_libraries(isokern_internal_tests PRIVATE isokern_conformance isokern_core isokern_backends)

foreach(group memory arguments index integers floats conversions index-arithmetic control)
  add_test(NAME conform.${group} COMMAND isokern_cli conform --filter ${group}/*)
endforeach()

add_test(NAME cli COMMAND ${CMAKE_COMMAND} -DISOKERN=$<TARGET_FILE:isokern_cli> -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/cli.cmake)
add_test(NAME refusals COMMAND ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} -DROOT=${PROJECT_SOURCE_DIR}
                               -P ${CMAKE_CURRENT_SOURCE_DIR}/refusals.cmake)
add_test(NAME package COMMAND ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} -DROOT=${PROJECT_SOURCE_DIR}
                              -DBUILD=${PROJECT_BINARY_DIR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
                              -P ${CMAKE_CURRENT_SOURCE_DIR}/package.cmake)
