set(isokern_algorithms
  algorithms/axes.cpp
  algorithms/gather.cpp
  algorithms/matmul.cpp
  algorithms/radix_sort.cpp
  algorithms/reduce.cpp
  algorithms/scan.cpp
  algorithms/sort.cpp
)
isokern_add_part(isokern_kernels OBJECT ${isokern_algorithms})

# They only record kernels, once for each element type, so optimising them would cost minutes and gain microseconds.
set_source_files_properties(${isokern_algorithms} PROPERTIES COMPILE_OPTIONS -O0)
