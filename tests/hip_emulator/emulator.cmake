# The HIP emulator, and the tests that need it. It is never installed. ./dev provides what it is built from.
set(ISOKERN_TEST_ROCM "" CACHE PATH "ROCm 6.3, whose compiler the tests of the hip backend use")
find_path(ISOKERN_LLVM_INCLUDE_DIR llvm-c/Core.h PATHS /usr/lib/llvm-19/include NO_DEFAULT_PATH)
find_library(ISOKERN_LLVM_LIBRARY LLVM-19)
find_package(Boost QUIET CONFIG COMPONENTS context)
if(NOT EXISTS ${ISOKERN_TEST_ROCM}/lib/libhiprtc.so.6 OR NOT ISOKERN_LLVM_INCLUDE_DIR OR NOT TARGET Boost::context)
  message(STATUS "isokern: ROCm 6.3, LLVM 19 or Boost.Context not found, so HIP is not emulated")
  return()
endif()

set(emulator ${CMAKE_CURRENT_BINARY_DIR}/hip_emulator)
file(MAKE_DIRECTORY ${emulator}/no-drivers)
configure_file(hip_emulator/emulate.in ${PROJECT_BINARY_DIR}/bin/emulate-hip @ONLY)

# isokern_add_emulator_library(<name> <source>...)
function(isokern_add_emulator_library name)
  list(TRANSFORM ARGN PREPEND hip_emulator/)
  add_library(isokern_emulated_${name} SHARED ${ARGN})
  isokern_configure(isokern_emulated_${name})
  isokern_unity_build(isokern_emulated_${name})
  target_link_libraries(isokern_emulated_${name} PRIVATE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(isokern_emulated_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 6 CXX_VISIBILITY_PRESET hidden
                                                            LIBRARY_OUTPUT_DIRECTORY ${emulator}/lib)
endfunction()

isokern_add_emulator_library(amdhip64 memory.cpp runtime.cpp streams.cpp waves.cpp)
target_link_libraries(isokern_emulated_amdhip64 PRIVATE Boost::context)
target_compile_options(isokern_emulated_amdhip64 PRIVATE -O1)

isokern_add_emulator_library(hiprtc hiprtc.cpp retarget.cpp)
target_include_directories(isokern_emulated_hiprtc SYSTEM PRIVATE ${ISOKERN_LLVM_INCLUDE_DIR})
target_link_libraries(isokern_emulated_hiprtc PRIVATE ${ISOKERN_LLVM_LIBRARY})
target_compile_definitions(isokern_emulated_hiprtc PRIVATE REAL_HIPRTC="${ISOKERN_TEST_ROCM}/lib/libhiprtc.so.6")
target_compile_options(isokern_emulated_hiprtc PRIVATE -O0)

# isokern_add_emulated_test(<name> <labels> <command>...)
function(isokern_add_emulated_test name labels)
  add_test(NAME hip.${name} COMMAND ${ARGN})
  set_tests_properties(hip.${name} PROPERTIES LABELS "${labels}")
endfunction()

set(emulate ${PROJECT_BINARY_DIR}/bin/emulate-hip)
set(conform $<TARGET_FILE:isokern_cli> conform --device hip --jobs 1)
isokern_add_emulated_test(contracts emulated ${emulate} "gfx90a gfx90a" $<TARGET_FILE:isokern_internal_tests> [emulated])
# GPUs of two architectures cannot reach each other's memory.
isokern_add_emulated_test(peers emulated ${emulate} "gfx90a gfx942" $<TARGET_FILE:isokern_api_tests> [peers])
isokern_add_emulated_test(faults emulated ${CMAKE_COMMAND} -DEMULATE=${emulate} -DISOKERN=$<TARGET_FILE:isokern_cli>
                          -DTESTS=$<TARGET_FILE:isokern_internal_tests> -P ${CMAKE_CURRENT_LIST_DIR}/faults.cmake)
isokern_add_emulated_test(twins "emulated;full" ${emulate} gfx942 $<TARGET_FILE:isokern_internal_tests> [twins])

set(sample memory/* queues/* atomics/* collectives/tile/* groups/barrier/* floats/f32* */known-answers checks/out-of-range
           arrays/scan/1x70001x1 arrays/sort/i16/* arrays/matmul/f64/* arrays/matmul/70x53x50 collectives/fragments/f16)
list(TRANSFORM sample PREPEND --filter=)
foreach(architecture gfx942 gfx1100)
  isokern_add_emulated_test(sample.${architecture} emulated ${emulate} ${architecture} ${conform} ${sample})
endforeach()

foreach(architecture gfx90a gfx942 gfx1100 gfx1201)
  if(architecture STREQUAL gfx942)
    # There the suite runs as a part of ./dev amd.
    isokern_add_emulated_test(report "emulated;full" ${emulate} gfx942 ${PROJECT_SOURCE_DIR}/tools/amd-report
                              ${PROJECT_BINARY_DIR}/bin ${emulator}/report.tar.gz --quick --filter launch)
  else()
    isokern_add_emulated_test(conform.${architecture} "emulated;full" ${emulate} ${architecture} ${conform})
  endif()
  isokern_add_emulated_test(api.${architecture} "emulated;full" ${emulate} ${architecture} $<TARGET_FILE:isokern_api_tests>
                            --filenames-as-tags "~[#large]~[.]")
endforeach()
