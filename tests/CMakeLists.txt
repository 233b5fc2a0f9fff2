isokern_require(Catch2 "" Catch2::Catch2 catch2 ISOKERN_BUILD_TESTS)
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
  isokern_unity_build(isokern_${folder}_tests)
  # Many calls are made only to see them throw.
  target_compile_options(isokern_${folder}_tests PRIVATE -O0 -Wno-unused-result)
  target_link_libraries(isokern_${folder}_tests PRIVATE isokern_catch Threads::Threads)
  foreach(name IN LISTS ARGN)
    add_test(NAME ${folder}.${name} COMMAND isokern_${folder}_tests --filenames-as-tags "[#${name}]~[.]" --warn NoAssertions)
  endforeach()
endfunction()

# Through the shared library, as users see it.
isokern_add_tests(api
  accumulators activations algorithms arrays bad_input bounds cache complex derivative devices dlpack expressions failures fragments grad graphs groups
  halves host_modes host_numbers host_variables language large layouts lazy_values library mistakes mutants nn npy npz parallel_loops printing queues races random
  random_views repeated_calls reports sanitizer schedules shapes struct_values structs threads tour traps tuples vectors wrap)
# Exits in a C++ loop are found by their return addresses, which an optimiser could change.
set_source_files_properties(api/traps.cpp PROPERTIES COMPILE_OPTIONS -O3)
# It replaces operator new.
set_source_files_properties(api/cache.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(mutants.cmake)
target_include_directories(isokern_api_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated
                                                            ${PROJECT_SOURCE_DIR}/kernels/third_party)
target_link_libraries(isokern_api_tests PRIVATE isokern::isokern)
target_sources(isokern_api_tests PRIVATE api/peers.cpp)
add_test(NAME api.full COMMAND isokern_api_tests [full] --warn NoAssertions)
# These fill a device's memory.
set_tests_properties(api.bad_input api.large PROPERTIES RUN_SERIAL ON)

# Sets `variable` to a Python that has the module: that on the PATH, or else the system's, which is the only one that
# Debian's packages serve. If neither has it, the test that needs it reports a skip.
find_program(ISOKERN_PYTHON python3)
function(isokern_find_python_with module variable)
  foreach(python ${${variable}} ${ISOKERN_PYTHON} /usr/bin/python3)
    execute_process(COMMAND ${python} -c "import importlib.util as u, sys; sys.exit(not u.find_spec('${module}'))"
                    RESULT_VARIABLE lacks_it OUTPUT_QUIET ERROR_QUIET)
    if(NOT lacks_it)
      set(${variable} ${python} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${variable} ${ISOKERN_PYTHON} PARENT_SCOPE)
endfunction()
isokern_find_python_with(numpy ISOKERN_NUMPY_PYTHON)
isokern_find_python_with(scipy ISOKERN_SCIPY_PYTHON)
isokern_find_python_with(torch ISOKERN_TORCH_PYTHON)

# NumPy judges files, DLPack, printing and random programs.
foreach(name exchange programs)
  add_library(isokern_numpy_${name} MODULE numpy/${name}.cpp)
  isokern_configure(isokern_numpy_${name})
  target_compile_options(isokern_numpy_${name} PRIVATE -O0)
  target_link_libraries(isokern_numpy_${name} PRIVATE isokern::isokern)
  if(ISOKERN_PYTHON)
    add_test(NAME numpy.${name} COMMAND ${ISOKERN_NUMPY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/numpy/${name}.py $<TARGET_FILE:isokern_numpy_${name}>)
    set_tests_properties(numpy.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
add_executable(isokern_numpy_library numpy/library.cpp)
isokern_configure(isokern_numpy_library)
target_compile_options(isokern_numpy_library PRIVATE -O0)
target_link_libraries(isokern_numpy_library PRIVATE isokern::isokern)
if(ISOKERN_PYTHON)
  set(command ${ISOKERN_SCIPY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/numpy/library.py $<TARGET_FILE:isokern_numpy_library>)
  add_test(NAME numpy.library COMMAND ${command})
  add_test(NAME numpy.library.full COMMAND ${command} 7)
  set_tests_properties(numpy.library numpy.library.full PROPERTIES SKIP_RETURN_CODE 77)
endif()

# PyTorch judges activations, convolutions and gradients, where it is installed.
add_executable(isokern_torch_results torch/results.cpp)
isokern_configure(isokern_torch_results)
target_compile_options(isokern_torch_results PRIVATE -O0)
target_link_libraries(isokern_torch_results PRIVATE isokern::isokern)
if(ISOKERN_PYTHON)
  add_test(NAME torch COMMAND ${ISOKERN_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/torch/compare.py $<TARGET_FILE:isokern_torch_results> cpu)
  set_tests_properties(torch PROPERTIES SKIP_RETURN_CODE 77)
  if(ISOKERN_BUILD_BENCH)
    add_test(NAME torch.sweep COMMAND ${ISOKERN_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/torch/sweep.py $<TARGET_FILE:isokern_cli>)
    set_tests_properties(torch.sweep PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

# MPFR judges the math functions, their slopes, and the algorithms. ./dev installs it.
find_path(ISOKERN_MPFR_INCLUDE_DIR mpfr.h)
find_library(ISOKERN_MPFR_LIBRARY mpfr)
find_library(ISOKERN_GMP_LIBRARY gmp)
if(ISOKERN_MPFR_INCLUDE_DIR)
  file(STRINGS ${ISOKERN_MPFR_INCLUDE_DIR}/mpfr.h mpfr_is_recent REGEX mpfr_sinpi LIMIT_COUNT 1)
endif()
if(mpfr_is_recent AND ISOKERN_MPFR_LIBRARY AND ISOKERN_GMP_LIBRARY)
  find_package(CLI11 REQUIRED)
  add_executable(isokern_accuracy accuracy/main.cpp accuracy/oracles.cpp)
  isokern_configure(isokern_accuracy)
  target_include_directories(isokern_accuracy SYSTEM PRIVATE ${ISOKERN_MPFR_INCLUDE_DIR})
  target_link_libraries(isokern_accuracy PRIVATE isokern::isokern fmt::fmt CLI11::CLI11 Threads::Threads
                                                 ${ISOKERN_MPFR_LIBRARY} ${ISOKERN_GMP_LIBRARY})
  add_test(NAME accuracy COMMAND isokern_accuracy)

  isokern_add_tests(accuracy reductions slopes)
  target_include_directories(isokern_accuracy_tests SYSTEM PRIVATE ${ISOKERN_MPFR_INCLUDE_DIR})
  target_link_libraries(isokern_accuracy_tests PRIVATE isokern::isokern ${ISOKERN_MPFR_LIBRARY} ${ISOKERN_GMP_LIBRARY})
else()
  message(STATUS "isokern: MPFR 4.2 not found, so accuracy is not tested")
endif()

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(isokern_fftw QUIET IMPORTED_TARGET fftw3 fftw3f fftw3l)
endif()
if(isokern_fftw_FOUND)
  add_executable(isokern_fourier_accuracy accuracy/fourier.cpp)
  isokern_configure(isokern_fourier_accuracy)
  target_link_libraries(isokern_fourier_accuracy PRIVATE isokern::isokern PkgConfig::isokern_fftw)
  add_test(NAME accuracy.fourier COMMAND isokern_fourier_accuracy)
endif()

# On the library's parts.
set(internal_tests bench_apps bench_reports bench_sweep capture compilations conform_reports coverage exact files floats fuzz ir limits lowering
                   parsers passes pools proofs queues settings vectors)
if("cuda" IN_LIST isokern_vendors)
  list(APPEND internal_tests nvrtc)
endif()
if(isokern_spirv)
  list(APPEND internal_tests spirv)
endif()
if(ISOKERN_HIP_INCLUDE_DIR)
  list(APPEND internal_tests hip_headers)
endif()
isokern_add_tests(internal ${internal_tests})
target_sources(isokern_internal_tests PRIVATE internal/amd_code.cpp internal/hip_contracts.cpp internal/hip_emulator.cpp
                                              internal/hiprtc.cpp)
if("opencl" IN_LIST isokern_vendors AND EXISTS /etc/OpenCL/vendors/pocl.icd)
  target_sources(isokern_internal_tests PRIVATE internal/opencl_peers.cpp)
  foreach(folder api internal)
    add_test(NAME ${folder}.peers COMMAND isokern_${folder}_tests [peers] --warn NoAssertions)
    set_tests_properties(${folder}.peers PROPERTIES TIMEOUT 300
                         ENVIRONMENT "OCL_ICD_VENDORS=pocl.icd;POCL_DEVICES=pthread pthread")
  endforeach()
endif()
if(nvrtc IN_LIST internal_tests)
  add_test(NAME internal.full COMMAND isokern_internal_tests [full] --warn NoAssertions)
endif()
if(ISOKERN_HIP_INCLUDE_DIR)
  target_include_directories(isokern_internal_tests SYSTEM PRIVATE ${ISOKERN_HIP_INCLUDE_DIR})
endif()
target_link_libraries(isokern_internal_tests PRIVATE isokern_bench isokern_conformance isokern_core isokern_backends isokern_kernels)
target_compile_definitions(isokern_internal_tests PRIVATE ISOKERN_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

# What ./dev sanitize runs. ThreadSanitizer gets only the runtime, and ASan the library's algorithms and file formats too.
foreach(kind threads memory)
  set(program isokern_${kind}_tests)
  add_executable(${program} EXCLUDE_FROM_ALL internal/compilations.cpp internal/pools.cpp internal/queues.cpp)
  isokern_configure(${program})
  target_link_libraries(${program} PRIVATE isokern_catch isokern_core isokern_backends)
  target_compile_definitions(${program} PRIVATE ISOKERN_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
endforeach()
target_sources(isokern_memory_tests PRIVATE internal/parsers.cpp api/dlpack.cpp api/npy.cpp api/printing.cpp api/tour.cpp)
target_link_libraries(isokern_memory_tests PRIVATE isokern_kernels)
target_include_directories(isokern_memory_tests SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/kernels/third_party)
target_compile_options(isokern_memory_tests PRIVATE -Wno-unused-result)
isokern_unity_build(isokern_threads_tests)
isokern_unity_build(isokern_memory_tests)

if(ISOKERN_HIP_PLATFORM STREQUAL "amd")
  foreach(major 5 6 7)
    add_library(isokern_mock_hip${major} MODULE mock/amdhip.cpp)
    isokern_configure(isokern_mock_hip${major})
    target_compile_definitions(isokern_mock_hip${major} PRIVATE MAJOR=${major})
    set_target_properties(isokern_mock_hip${major} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${major}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/rocm${major}/lib)
  endforeach()
  include(hip_emulator/emulator.cmake)
  # The other platform is at least compiled.
  if(ISOKERN_HIP_INCLUDE_DIR AND "cuda" IN_LIST isokern_vendors)
    isokern_add_part(isokern_hip_on_nvidia OBJECT ${PROJECT_SOURCE_DIR}/backends/hip/nvidia.cpp)
    target_include_directories(isokern_hip_on_nvidia SYSTEM PRIVATE ${ISOKERN_HIP_INCLUDE_DIR} ${ISOKERN_CUDA_INCLUDE_DIR})
  endif()
endif()

foreach(group memory arguments index schedules integers floats conversions index-arithmetic control complex structs math random
              groups collectives nested atomics checks queues arrays activations convolutions networks gradients selection sparse fft
              idioms bulk limits faults)
  add_test(NAME conform.${group} COMMAND isokern_cli conform --jobs 1 --filter ${group}/*)
endforeach()

# The quick check holds one device to the library's orders of operations.
add_test(NAME conform.orders COMMAND isokern_cli conform --jobs 1 --device cpu --filter arrays/*)

# A sample of the slow groups.
add_test(NAME conform.sample COMMAND isokern_cli conform --jobs 1 --filter idioms/*/i32 --filter bulk/[fi]32 --filter limits/loops/* --filter limits/groups/count*
                                     --filter limits/counts/[!k]* --filter limits/memory/dropped* --filter limits/clock/rate)

add_test(NAME conform.streams COMMAND isokern_cli conform --full --device cpu --filter large/streams)

# Without LLVM, the C compiler gives the same bits.
add_test(NAME conform.c COMMAND isokern_cli conform --jobs 1 --device cpu --filter control/* --filter conversions/*16* --filter atomics/*)
add_test(NAME conform.c.full COMMAND isokern_cli conform --device cpu)
set_tests_properties(conform.c conform.c.full PROPERTIES ENVIRONMENT ISOKERN_LLVM=off)

# The library's sort opts out of bounds checks, which must then change no result and report nothing.
add_test(NAME conform.checked COMMAND isokern_cli conform --jobs 1 --device cpu --filter arrays/*sort*)
set_tests_properties(conform.checked PROPERTIES ENVIRONMENT ISOKERN_CHECK=1)

# The command, as its users meet it: with a faulty driver, and with launches from their own programs.
if(ISOKERN_PYTHON)
  add_test(NAME conform.replay COMMAND ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/conform/replay.py $<TARGET_FILE:isokern_cli> $<TARGET_FILE:saxpy>)
  add_test(NAME conform.pipeline COMMAND ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/conform/pipeline.py $<TARGET_FILE:isokern_cli>)
  if("opencl" IN_LIST isokern_vendors AND EXISTS ${ISOKERN_OPENCL_INCLUDE_DIR}/CL/cl_layer.h)
    add_library(isokern_faulty_driver MODULE mock/faulty_driver.cpp)
    isokern_configure(isokern_faulty_driver)
    target_compile_options(isokern_faulty_driver PRIVATE -O0)
    target_include_directories(isokern_faulty_driver SYSTEM PRIVATE ${ISOKERN_OPENCL_INCLUDE_DIR})
    foreach(name planted reports)
      add_test(NAME conform.${name} COMMAND ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/conform/${name}.py
                                            $<TARGET_FILE:isokern_cli> $<TARGET_FILE:isokern_faulty_driver>)
      set_tests_properties(conform.${name} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
    set_tests_properties(conform.reports PROPERTIES RUN_SERIAL ON)
  endif()
endif()

# Bundles, the disk cache, and the life of a process, as an application meets them.
add_executable(isokern_workload deploy/workload.cpp deploy/bad_disk.cpp)
add_executable(isokern_process deploy/process.cpp)
foreach(program isokern_workload isokern_process)
  isokern_configure(${program})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE isokern::isokern Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_library(isokern_mock_rocprof MODULE mock/roctx.cpp)
isokern_configure(isokern_mock_rocprof)
set_target_properties(isokern_mock_rocprof PROPERTIES OUTPUT_NAME rocprofiler-sdk-tool
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/profiler)
if(ISOKERN_PYTHON)
  foreach(name bundles cache llvm process profiler)
    add_test(NAME deploy.${name} COMMAND ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/deploy/${name}.py
                                         $<TARGET_FILE_DIR:isokern_cli> ${CMAKE_CURRENT_BINARY_DIR}/rocm6/lib/libamdhip64.so.6)
  endforeach()
endif()

add_executable(isokern_unwaited unwaited.cpp)
isokern_configure(isokern_unwaited)
target_link_libraries(isokern_unwaited PRIVATE isokern::isokern)
add_test(NAME cli COMMAND ${CMAKE_COMMAND} -DISOKERN=$<TARGET_FILE:isokern_cli> -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}
                          -DUNWAITED=$<TARGET_FILE:isokern_unwaited> -DHIP_PLATFORM=${ISOKERN_HIP_PLATFORM}
                          -DSAXPY=$<TARGET_FILE:saxpy> -DCUDA_HOME=${ISOKERN_CUDA_INCLUDE_DIR}/..
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/cli.cmake)
if(ISOKERN_PYTHON)
  add_test(NAME layers COMMAND ${ISOKERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_SOURCE_DIR} ${isokern_layers})
endif()
add_test(NAME refusals COMMAND ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} -DROOT=${PROJECT_SOURCE_DIR}
                               -P ${CMAKE_CURRENT_SOURCE_DIR}/refusals.cmake)
foreach(library isokern isokern_mpi)
  if(TARGET ${library})
    add_test(NAME exports.${library} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:${library}>
                                             -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
  endif()
endforeach()

if(TARGET isokern_mpi)
  include(mpi/mpi.cmake)
endif()

include(python/python.cmake)
include(docs/docs.cmake)

get_directory_property(all_tests TESTS)

# The slow tests, which only the full check runs. A single slow case is tagged [.full].
set(full_tests accuracy accuracy.fourier api.full api.large conform.arrays conform.bulk conform.c.full conform.checked conform.convolutions conform.reports
               conform.fft conform.gradients conform.idioms conform.limits conform.networks conform.replay conform.selection conform.sparse internal.full internal.fuzz internal.limits mpi.examples mpi.many
               mpi.ranks3 mpi.ranks4 mpi.ranks64 numpy.library.full numpy.programs refusals torch)
foreach(test IN LISTS full_tests)
  if(test IN_LIST all_tests)
    set_tests_properties(${test} PROPERTIES LABELS full)
  endif()
endforeach()

if(NOT TARGET isokern_zip)
  foreach(test api.npz docs.exchange numpy.library numpy.library.full)
    if(test IN_LIST all_tests)
      set_tests_properties(${test} PROPERTIES DISABLED ON)
    endif()
  endforeach()
endif()

# No test fills the user's own cache.
set_tests_properties(${all_tests} PROPERTIES ENVIRONMENT_MODIFICATION ISOKERN_CACHE_SIZE=set:0)
