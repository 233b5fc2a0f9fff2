set(isokern_mpirun ${MPIEXEC_EXECUTABLE} -n)
# Open MPI otherwise refuses more ranks than cores, and a container's root, and can hide OpenCL drivers (docs/mpi.md).
set(isokern_mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                            PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe HWLOC_COMPONENTS=-opencl)
# It also refuses to start if it finds no program to reach other machines with, although these tests need none.
list(APPEND isokern_mpi_environment OMPI_MCA_plm_rsh_agent=false)

add_executable(isokern_mpi_tests mpi/collectives.cpp mpi/decomposition.cpp mpi/many_ranks.cpp mpi/mistakes.cpp)
isokern_configure(isokern_mpi_tests)
isokern_unity_build(isokern_mpi_tests)
target_compile_options(isokern_mpi_tests PRIVATE -O0 -Wno-unused-result)
target_link_libraries(isokern_mpi_tests PRIVATE isokern_catch isokern::mpi)

# isokern_add_mpi_test(<name> <variable=value> <command>...). A rank that hangs ends at the timeout.
function(isokern_add_mpi_test name setting)
  add_test(NAME mpi.${name} COMMAND ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES ENVIRONMENT "${isokern_mpi_environment};${setting}" TIMEOUT 900 PROCESSORS 2)
endfunction()

# Catch2 3 would shuffle the cases, and differently on each rank.
set(suite $<TARGET_FILE:isokern_mpi_tests> --order decl --warn NoAssertions)
isokern_add_mpi_test(ranks1 "" ${isokern_mpirun} 1 ${suite} ~[several-ranks]~[.])
foreach(ranks 2 3 4)
  isokern_add_mpi_test(ranks${ranks} "" ${isokern_mpirun} ${ranks} ${suite})
endforeach()
isokern_add_mpi_test(staged ISOKERN_MPI_DIRECT=0 ${isokern_mpirun} 2 ${suite})
isokern_add_mpi_test(many "" ${isokern_mpirun} 12 ${suite} [geometry])
isokern_add_mpi_test(ranks7 "" ${isokern_mpirun} 7 ${suite} [many])
isokern_add_mpi_test(ranks64 "" ${isokern_mpirun} 64 ${suite} [many],[patience])
if(MPI_CXX_LIBRARY_VERSION_STRING MATCHES "^Open MPI v4")
  add_executable(isokern_mpi_direct mpi/direct.cpp ../mpi/direct.cpp)
  isokern_configure(isokern_mpi_direct)
  target_link_libraries(isokern_mpi_direct PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
  set_target_properties(isokern_mpi_direct PROPERTIES ENABLE_EXPORTS ON)
  isokern_add_mpi_test(direct OMPI_MCA_opal_cuda_support=0 ${isokern_mpirun} 1 $<TARGET_FILE:isokern_mpi_direct>)
endif()
if(TARGET isokern_mock_hip6)
  add_executable(isokern_mpi_lent_gpu mpi/lent_gpu.cpp)
  isokern_configure(isokern_mpi_lent_gpu)
  target_compile_options(isokern_mpi_lent_gpu PRIVATE -O0)
  target_link_libraries(isokern_mpi_lent_gpu PRIVATE isokern::mpi ${CMAKE_DL_LIBS})
  set_target_properties(isokern_mpi_lent_gpu PROPERTIES ENABLE_EXPORTS ON)
  isokern_add_mpi_test(lent_gpu "ISOKERN_MPI_DIRECT=1;MOCK_ARCHITECTURE=gfx942;ROCM_PATH=${CMAKE_CURRENT_BINARY_DIR}/rocm6"
                       ${isokern_mpirun} 1 $<TARGET_FILE:isokern_mpi_lent_gpu> $<TARGET_FILE:isokern_mock_hip6>)
endif()
if(ISOKERN_PYTHON)
  isokern_add_mpi_test(examples "" ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/mpi/examples.py $<TARGET_FILE_DIR:isokern_cli> ${MPIEXEC_EXECUTABLE})
endif()
