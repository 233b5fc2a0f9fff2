find_package(benchmark REQUIRED)

add_library(isokern_bench STATIC baselines/openmp.cpp baselines/baseline.cpp measure.cpp runner.cpp workloads.cpp)
foreach(vendor IN LISTS isokern_vendors)
  target_sources(isokern_bench PRIVATE baselines/${vendor}.cpp)
endforeach()
isokern_configure(isokern_bench)
target_link_libraries(isokern_bench PUBLIC isokern::isokern PRIVATE isokern_native benchmark::benchmark)
