cmake_minimum_required(VERSION 3.22)
project(isokern VERSION 0.1.0 DESCRIPTION "Write a kernel once; run it on CUDA, HIP, OpenCL and the CPU" LANGUAGES CXX)

option(ISOKERN_BUILD_CLI "Build the isokern command, with conform and bench" ${PROJECT_IS_TOP_LEVEL})
option(ISOKERN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ISOKERN_CUDA "Build the CUDA backend if its headers are found" ON)
option(ISOKERN_OPENCL "Build the OpenCL backend if its headers are found" ON)
option(ISOKERN_SPIRV "Give OpenCL devices SPIR-V if SPIRV-Tools is found" ON)
set(ISOKERN_HIP_PLATFORM amd CACHE STRING "amd, or nvidia to run the HIP backend on an NVIDIA GPU")
set_property(CACHE ISOKERN_HIP_PLATFORM PROPERTY STRINGS amd nvidia)
option(ISOKERN_WERROR "Make compiler warnings errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/bundles.cmake)
include(cmake/targets.cmake)
include(cmake/vendors.cmake)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(core)
add_subdirectory(backends)
add_subdirectory(kernels)

# Always shared: a process must have one tape for each thread, and one pool and one order of work for each device.
add_library(isokern SHARED)
add_library(isokern::isokern ALIAS isokern)
target_link_libraries(isokern PRIVATE $<BUILD_INTERFACE:isokern_core> $<BUILD_INTERFACE:isokern_backends>
                                      $<BUILD_INTERFACE:isokern_kernels>)
target_compile_features(isokern PUBLIC cxx_std_20)
target_include_directories(isokern PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>
                                          $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Drivers bring their own copies of what is linked in statically, such as SPIRV-Tools.
target_link_options(isokern PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(isokern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(ISOKERN_BUILD_CLI OR ISOKERN_BUILD_TESTS)
  add_subdirectory(conformance)
  add_subdirectory(bench)
  add_subdirectory(cli)
endif()
if(ISOKERN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
endif()

include(cmake/install.cmake)
