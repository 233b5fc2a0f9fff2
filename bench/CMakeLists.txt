add_library(isokern_bench STATIC baselines/algorithms.cpp baselines/baseline.cpp baselines/libraries.cpp baselines/cuda_hip.cpp
                                 baselines/openmp.cpp captured.cpp cliffs.cpp elementwise.cpp groups.cpp html.cpp
                                 layouts.cpp library.cpp measure.cpp nn.cpp products.cpp results.cpp roofline.cpp
                                 runner.cpp workloads.cpp
                                 apps/apps.cpp apps/assembly.cpp apps/bfs.cpp apps/cg.cpp apps/divergent.cpp apps/docking.cpp
                                 apps/hydro.cpp apps/idioms.cpp apps/lbm.cpp apps/md.cpp apps/routines.cpp apps/transport.cpp
                                 sweep/algorithm_jobs.cpp sweep/draw.cpp sweep/elementwise_jobs.cpp sweep/host_checks.cpp
                                 sweep/job.cpp sweep/sweep.cpp sweep/wider_jobs.cpp)
if("opencl" IN_LIST isokern_vendors)
  target_sources(isokern_bench PRIVATE baselines/opencl.cpp)
endif()
isokern_configure(isokern_bench)
isokern_unity_build(isokern_bench)
target_link_libraries(isokern_bench PRIVATE isokern_conformance isokern_native benchmark::benchmark nlohmann_json::nlohmann_json)

add_executable(isokern_first_launch first_launch.cpp)
isokern_configure(isokern_first_launch)
target_link_libraries(isokern_first_launch PRIVATE isokern_conformance isokern_core isokern_backends isokern_kernels)
