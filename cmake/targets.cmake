# The settings of every target that is built from this tree.
function(isokern_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include
                                               ${PROJECT_SOURCE_DIR}/kernels/include)
  target_compile_definitions(${target} PRIVATE ISOKERN_VERSION="${PROJECT_VERSION}")
  # `reference` and the expected values of tests need host arithmetic that rounds after each operation.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wconversion -Wshadow
                                           $<$<BOOL:${ISOKERN_WERROR}>:-Werror>)
endfunction()

# A part of the shared library. Tests link the parts directly, to reach what the library hides.
function(isokern_add_part target type)
  add_library(${target} ${type} ${ARGN})
  isokern_configure(${target})
  target_link_libraries(${target} PUBLIC fmt::fmt)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
endfunction()
