# The vendors' libraries and compilers, which the benchmarks' native baselines use too.
isokern_add_part(isokern_native STATIC
  common/command.cpp
  common/shared_library.cpp
  cpu/compiler.cpp
  hip/api.cpp
  hip/${ISOKERN_HIP_PLATFORM}.cpp
  cuda_hip/api.cpp
)
target_link_libraries(isokern_native PUBLIC ${CMAKE_DL_LIBS})

isokern_add_part(isokern_backends OBJECT
  codegen/c_printer.cpp
  codegen/spirv_module.cpp
  codegen/spirv_writer.cpp
  common/host_backend.cpp
  common/tools.cpp
  cpu/device.cpp
  cpu/driver.cpp
  cpu/generator.cpp
  cpu/thread_pool.cpp
  hip/driver.cpp
  cuda_hip/device.cpp
  llvm/accesses.cpp
  llvm/arithmetic.cpp
  llvm/compiler.cpp
  llvm/function.cpp
  llvm/object.cpp
  llvm/prefetches.cpp
  llvm/printer.cpp
  reference/arithmetic.cpp
  reference/driver.cpp
  reference/host_functions.cpp
  reference/item.cpp
  reference/memory.cpp
  reference/races.cpp
  reference/sanitizer.cpp
  reference/steps.cpp
  registry.cpp
)
target_link_libraries(isokern_backends PUBLIC isokern_native Threads::Threads)

# The process in which the cpu backend runs LLVM. The library looks for it in the folder isokern beside itself.
add_executable(isokern_llvm llvm/helper_main.cpp)
isokern_configure(isokern_llvm)
target_link_libraries(isokern_llvm PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(isokern_llvm PROPERTIES OUTPUT_NAME isokern-llvm RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:isokern>/isokern)
add_dependencies(isokern_backends isokern_llvm)
target_compile_definitions(isokern_backends PRIVATE ISOKERN_BIN_TO_LIB="${isokern_bin_to_lib}")

foreach(vendor IN LISTS isokern_vendors)
  string(TOUPPER ${vendor} upper)
  target_sources(isokern_native PRIVATE ${vendor}/api.cpp ${vendor}/compiler.cpp)
  target_include_directories(isokern_native SYSTEM PUBLIC ${ISOKERN_${upper}_INCLUDE_DIR})
  target_compile_definitions(isokern_native PUBLIC ISOKERN_HAS_${upper})
  target_sources(isokern_backends PRIVATE ${vendor}/driver.cpp)
endforeach()
if("cuda" IN_LIST isokern_vendors)
  target_sources(isokern_native PRIVATE cuda/activity.cpp cuda/blas.cpp)
  target_include_directories(isokern_native SYSTEM PRIVATE ${ISOKERN_CUDA_INCLUDE_DIR}/../extras/CUPTI/include)
endif()
if("opencl" IN_LIST isokern_vendors)
  target_sources(isokern_native PRIVATE opencl/quirks.cpp)
  target_sources(isokern_backends PRIVATE opencl/device.cpp opencl/stream.cpp)
endif()

if(isokern_spirv)
  target_sources(isokern_backends PRIVATE codegen/spirv_tools.cpp)
  target_include_directories(isokern_backends SYSTEM PRIVATE ${ISOKERN_SPIRV_INCLUDE_DIR})
  target_link_libraries(isokern_backends PUBLIC ${ISOKERN_SPIRV_LIBRARY})
  target_compile_definitions(isokern_backends PUBLIC ISOKERN_HAS_SPIRV)
endif()

if(ISOKERN_HIP_PLATFORM STREQUAL "nvidia")
  find_package(CUDAToolkit REQUIRED)
  target_include_directories(isokern_native SYSTEM PRIVATE ${ISOKERN_HIP_INCLUDE_DIR})
  target_link_libraries(isokern_native PRIVATE CUDA::cudart CUDA::nvrtc CUDA::cuda_driver)
endif()

isokern_unity_build(isokern_native)
isokern_unity_build(isokern_backends)
