foreach(name every_rank fragments groups learned_diffusion nas_mg poisson saxpy spectral)
  add_executable(${name} ${name}.cpp)
  isokern_configure(${name})
  target_link_libraries(${name} PRIVATE isokern::isokern)
  add_test(NAME example.${name} COMMAND ${name})
  set_tests_properties(example.${name} PROPERTIES ENVIRONMENT ISOKERN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
endforeach()
set_tests_properties(example.learned_diffusion example.nas_mg example.poisson example.spectral PROPERTIES LABELS full)
set_tests_properties(example.saxpy PROPERTIES PASS_REGULAR_EXPRESSION "12 34 23 45")

if(TARGET isokern_mpi)
  foreach(name assembly heat3d)
    add_executable(${name} ${name}.cpp)
    isokern_configure(${name})
    target_link_libraries(${name} PRIVATE isokern::mpi)
  endforeach()
endif()

# Only this example needs nvcc, which CMake can give C++20 from 3.25.2 on, so it is called directly.
if(ISOKERN_NVCC AND "cuda" IN_LIST isokern_vendors)
  set(program ${PROJECT_BINARY_DIR}/bin/cuda_interop)
  add_custom_command(OUTPUT ${program} DEPENDS cuda_interop.cu isokern
    COMMAND ${ISOKERN_NVCC} -std=c++20 -I${PROJECT_SOURCE_DIR}/core/include -I${PROJECT_SOURCE_DIR}/kernels/include
            ${CMAKE_CURRENT_SOURCE_DIR}/cuda_interop.cu -o ${program}
            -L$<TARGET_FILE_DIR:isokern> -lisokern -Xlinker -rpath,$<TARGET_FILE_DIR:isokern>)
  # An nvcc may refuse the host's compiler, which must not stop a plain build.
  add_custom_target(example_cuda_interop DEPENDS ${program})
  if(ISOKERN_BUILD_TESTS)
    add_test(NAME example.cuda_interop.build COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target example_cuda_interop)
    add_test(NAME example.cuda_interop COMMAND ${program})
    set_tests_properties(example.cuda_interop.build PROPERTIES FIXTURES_SETUP cuda_interop)
    set_tests_properties(example.cuda_interop PROPERTIES FIXTURES_REQUIRED cuda_interop SKIP_RETURN_CODE 77)
  endif()
endif()
