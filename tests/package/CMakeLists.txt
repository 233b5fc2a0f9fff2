cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

find_package(isokern 0.1 REQUIRED)
add_executable(saxpy ../../examples/saxpy.cpp)
target_link_libraries(saxpy PRIVATE isokern::isokern)
