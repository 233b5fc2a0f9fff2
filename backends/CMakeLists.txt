# The vendors' libraries and compilers, which the benchmarks' native baselines use too.
isokern_add_part(isokern_native STATIC common/shared_library.cpp cpu/compiler.cpp)
target_link_libraries(isokern_native PUBLIC ${CMAKE_DL_LIBS})

isokern_add_part(isokern_backends OBJECT
  codegen/c_expressions.cpp
  codegen/c_printer.cpp
  common/host_backend.cpp
  cpu/device.cpp
  cpu/driver.cpp
  cpu/thread_pool.cpp
  reference/arithmetic.cpp
  reference/driver.cpp
  reference/interpreter.cpp
  reference/memory.cpp
  registry.cpp
)
target_link_libraries(isokern_backends PUBLIC isokern_native Threads::Threads)

foreach(vendor IN LISTS isokern_vendors)
  string(TOUPPER ${vendor} upper)
  target_sources(isokern_native PRIVATE ${vendor}/api.cpp ${vendor}/compiler.cpp)
  target_include_directories(isokern_native SYSTEM PUBLIC ${ISOKERN_${upper}_INCLUDE_DIR})
  target_compile_definitions(isokern_native PUBLIC ISOKERN_HAS_${upper})
  target_sources(isokern_backends PRIVATE ${vendor}/device.cpp ${vendor}/driver.cpp)
endforeach()
