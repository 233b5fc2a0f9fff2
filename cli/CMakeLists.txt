isokern_require(CLI11 2 CLI11::CLI11 libcli11-dev ISOKERN_BUILD_CLI)

add_executable(isokern_cli cache.cpp conform.cpp devices.cpp main.cpp merge.cpp precompile.cpp progress.cpp
                           replay.cpp selection.cpp trial.cpp verdict.cpp)
isokern_configure(isokern_cli)
# The library's parts, not the shared library: conformance works on the IR and the backends, which that hides.
target_link_libraries(isokern_cli PRIVATE isokern_conformance isokern_core isokern_backends isokern_kernels
                                          CLI11::CLI11 nlohmann_json::nlohmann_json)
if(ISOKERN_BUILD_BENCH)
  target_sources(isokern_cli PRIVATE bench.cpp)
  target_link_libraries(isokern_cli PRIVATE isokern_bench)
else()
  target_sources(isokern_cli PRIVATE bench_absent.cpp)
endif()
isokern_unity_build(isokern_cli)
set_target_properties(isokern_cli PROPERTIES OUTPUT_NAME isokern EXPORT_NAME cli)
add_executable(isokern::cli ALIAS isokern_cli)
