# One test for each page of the manual, which compiles and runs its snippets and follows its links.
function(isokern_add_docs_tests)
  set(python ${ISOKERN_PYTHON} -B)
  set(build --cxx=${CMAKE_CXX_COMPILER} "--flags=${CMAKE_CXX_FLAGS}" --library=$<TARGET_FILE:isokern>
            --include=${PROJECT_SOURCE_DIR}/core/include --include=${PROJECT_SOURCE_DIR}/kernels/include
            --bin=$<TARGET_FILE_DIR:isokern_cli>)
  add_test(NAME docs.broken_pages COMMAND ${python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/broken_pages.py ${build})

  if(TARGET isokern_mpi)
    list(APPEND build --include=${PROJECT_SOURCE_DIR}/mpi/include --mpi-library=$<TARGET_FILE:isokern_mpi>)
    list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND --mpi-include= OUTPUT_VARIABLE includes)
    list(TRANSFORM MPI_CXX_LIBRARIES PREPEND --mpi-library= OUTPUT_VARIABLE libraries)
    list(TRANSFORM isokern_mpirun PREPEND --mpirun= OUTPUT_VARIABLE launcher)
    list(APPEND build ${includes} ${libraries} ${launcher})
  endif()

  file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
  foreach(page README.md CONTRIBUTING.md ${pages})
    cmake_path(GET page STEM name)
    add_test(NAME docs.${name} COMMAND ${python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/snippets.py ${build} ${page})
    set_tests_properties(docs.${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${isokern_mpi_environment}")
  endforeach()
endfunction()

if(ISOKERN_PYTHON)
  isokern_add_docs_tests()
endif()
