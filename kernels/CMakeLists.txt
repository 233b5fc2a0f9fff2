set(isokern_algorithms
  algorithms/axes.cpp
  algorithms/gather.cpp
  algorithms/matmul.cpp
  algorithms/radix_sort.cpp
  algorithms/reduce.cpp
  algorithms/scan.cpp
  algorithms/sort.cpp
  gradients/algorithms.cpp
  gradients/backward.cpp
  gradients/formulas.cpp
  gradients/pullback.cpp
  nn/activations.cpp
  nn/conv.cpp
  nn/conv_forward.cpp
  nn/conv_gradients.cpp
  nn/layers.cpp
  nn/layers_in_kernel.cpp
)
isokern_add_part(isokern_kernels OBJECT ${isokern_algorithms}
  io/array_text.cpp
  io/decimal.cpp
  io/dlpack_export.cpp
  io/dlpack_import.cpp
  io/dlpack_names.cpp
  io/element_text.cpp
  io/npy.cpp
  io/npy_header.cpp
)

# They only record kernels, once for each element type, so optimising them would cost minutes and gain microseconds.
set_source_files_properties(${isokern_algorithms} PROPERTIES COMPILE_OPTIONS -O0)
# But a solver waits for small reductions at every step.
set_source_files_properties(algorithms/reduce.cpp PROPERTIES COMPILE_OPTIONS -O1)
