add_library(isokern_conformance STATIC
  cases/arguments.cpp
  cases/arrays.cpp
  cases/atomics.cpp
  cases/checks.cpp
  cases/collectives.cpp
  cases/complex.cpp
  cases/control.cpp
  cases/conversions.cpp
  cases/floats.cpp
  cases/groups.cpp
  cases/index.cpp
  cases/index_arithmetic.cpp
  cases/integers.cpp
  cases/math.cpp
  cases/memory.cpp
  cases/queues.cpp
  cases/random.cpp
  cases/structs.cpp
  probe.cpp
  runner.cpp
)
isokern_configure(isokern_conformance)
# The cases only record kernels, so optimising them would cost build time and gain nothing.
target_compile_options(isokern_conformance PRIVATE -O0)
# Whoever links this supplies the library's parts.
target_link_libraries(isokern_conformance PUBLIC fmt::fmt)
