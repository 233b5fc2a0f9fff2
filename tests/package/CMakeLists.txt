cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

find_package(isokern 0.1 REQUIRED)
add_executable(saxpy ../../examples/saxpy.cpp)
target_link_libraries(saxpy PRIVATE isokern::isokern)

# The bundle reaches the program through a static library of the user's.
isokern_add_bundle(kernels TARGETS cpu COMMAND saxpy)
add_library(shipped STATIC ../../examples/saxpy.cpp)
target_link_libraries(shipped PRIVATE kernels)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(saxpy_precompiled ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(saxpy_precompiled PRIVATE shipped)
