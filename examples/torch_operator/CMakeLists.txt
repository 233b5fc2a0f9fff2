cmake_minimum_required(VERSION 3.22)
project(snake LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED)
find_package(isokern REQUIRED)

nanobind_add_module(kernels NOMINSIZE kernels.cpp)
target_link_libraries(kernels PRIVATE isokern::isokern)
install(TARGETS kernels DESTINATION snake)
