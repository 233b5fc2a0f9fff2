# Calls from Python, through isokern/nanobind.hpp. FindPython is not used, since it could not follow a change of
# ISOKERN_NANOBIND_PYTHON in one build folder.
isokern_find_python_with(nanobind ISOKERN_NANOBIND_PYTHON)
execute_process(COMMAND ${ISOKERN_NANOBIND_PYTHON} -c
                "import nanobind, numpy, sysconfig; print(nanobind.source_dir() + '/..', sysconfig.get_path('include'), sep=';')"
                OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
list(POP_FRONT folders nanobind python_include)
if(NOT EXISTS "${python_include}/Python.h")
  message(STATUS "isokern: nanobind, NumPy or Python's headers not found, so calls from Python are not tested")
  return()
endif()

add_library(isokern_nanobind OBJECT ${nanobind}/src/nb_combined.cpp)
target_compile_features(isokern_nanobind PUBLIC cxx_std_20)
target_compile_options(isokern_nanobind PUBLIC -O0)
target_include_directories(isokern_nanobind SYSTEM PUBLIC ${nanobind}/include ${nanobind}/ext/robin_map/include ${python_include})
set_target_properties(isokern_nanobind PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)

add_library(isokern_calls MODULE python/module.cpp)
isokern_configure(isokern_calls)
target_link_libraries(isokern_calls PRIVATE isokern::isokern isokern_nanobind)
set_target_properties(isokern_calls PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
add_test(NAME python COMMAND ${ISOKERN_NANOBIND_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/calls.py $<TARGET_FILE_DIR:isokern_calls>)

# ./dev packages builds the example with pip. Here it meets the warnings and the linter.
add_library(isokern_torch_operator OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/torch_operator/kernels.cpp)
isokern_configure(isokern_torch_operator)
target_link_libraries(isokern_torch_operator PRIVATE isokern_nanobind)
