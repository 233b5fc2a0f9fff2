add_library(isokern_conformance STATIC
  cases/activations.cpp
  cases/arguments.cpp
  cases/arrays.cpp
  cases/atomics.cpp
  cases/cases.cpp
  cases/checks.cpp
  cases/collectives.cpp
  cases/complex.cpp
  cases/control.cpp
  cases/conversions.cpp
  cases/convolutions.cpp
  cases/floats.cpp
  cases/gradients.cpp
  cases/groups.cpp
  cases/index.cpp
  cases/index_arithmetic.cpp
  cases/integers.cpp
  cases/large.cpp
  cases/math.cpp
  cases/memory.cpp
  cases/networks.cpp
  cases/queues.cpp
  cases/random.cpp
  cases/schedules.cpp
  cases/structs.cpp
  cases/sweeps.cpp
  faults/edit_kernel.cpp
  faults/edit_shapes.cpp
  faults/files.cpp
  faults/investigation.cpp
  faults/judge.cpp
  faults/leeway.cpp
  faults/reproducer.cpp
  faults/script.cpp
  faults/shrink.cpp
  fuzz/bounds.cpp
  fuzz/fuzz.cpp
  fuzz/groups.cpp
  fuzz/indices.cpp
  fuzz/operations.cpp
  probe.cpp
  processes/child.cpp
  processes/devices.cpp
  processes/schedule.cpp
  processes/service.cpp
  processes/worker.cpp
  reports/baseline.cpp
  reports/changes.cpp
  reports/html.cpp
  reports/json.cpp
  reports/junit.cpp
  reports/matrix.cpp
  reports/table.cpp
  reports/tally.cpp
  reports/text.cpp
  runner.cpp
)
isokern_configure(isokern_conformance)
isokern_precompile_headers(isokern_conformance)
# The cases only record kernels, so optimising them would cost build time and gain nothing.
target_compile_options(isokern_conformance PRIVATE -O0)
# Whoever links this supplies the library's parts.
target_link_libraries(isokern_conformance PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(isokern_conformance PRIVATE $<TARGET_PROPERTY:isokern_backends,INTERFACE_COMPILE_DEFINITIONS>)
