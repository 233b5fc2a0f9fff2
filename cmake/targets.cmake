# The settings of every target that is built from this tree.
function(isokern_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include
                                               ${PROJECT_SOURCE_DIR}/kernels/include)
  target_compile_definitions(${target} PRIVATE ISOKERN_VERSION="${PROJECT_VERSION}")
  # `reference` and the expected values of tests need host arithmetic that rounds after each operation, whatever
  # the flags of a parent project.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -Wall -Wextra -Wconversion -Wshadow
                                           $<$<BOOL:${ISOKERN_WERROR}>:-Werror>)
  # Some linkers, such as conda's, would have the build's own library path come before LD_LIBRARY_PATH.
  target_link_options(${target} PRIVATE LINKER:--enable-new-dtags)
  # On AArch64, gcc notes at each pair of floats that gcc 9 passed those otherwise.
  target_compile_options(${target} PRIVATE $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-Wno-psabi>)
  # clang blames the callers of std::stable_sort for what libstdc++ 12 uses inside it.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

# A shared library, or a part of one. Tests link the parts directly, to reach what the library hides.
function(isokern_add_part target type)
  add_library(${target} ${type} ${ARGN})
  isokern_configure(${target})
  if(type STREQUAL "SHARED")
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt>)
  else()
    target_link_libraries(${target} PUBLIC fmt::fmt)
  endif()
  # A parent project often has no build type, and a launch should be cheap there too.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# isokern_glob(<variable> <folder>...): the C++ sources in those folders, but not in their subfolders.
function(isokern_glob result)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Compiles the target's sources of each folder as one, since parsing the headers takes most of a small file's time. So
# the names in a folder's anonymous namespaces must differ. A source with options of its own is compiled alone.
function(isokern_unity_build target)
  if(NOT ISOKERN_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Versions a shared library, and has it export only what the public headers declare.
function(isokern_publish target)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # It is never unloaded, since its threads and the drivers' callbacks outlive a dlclose.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  # Programs have the tracing of their kernels inlined, so they are built again for a new minor version.
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()
