# The emulator stops each breach of HIP's rules, and the conformance suite catches each fault that is planted in it.
include(${CMAKE_CURRENT_LIST_DIR}/../expect.cmake)

function(expect_breach name status pattern)
  expect("${status}" "${pattern}" ${EMULATE} gfx90a ${TESTS} "${name}")
endfunction()

expect_breach("the host reads device memory" "Segmentation fault" "")
expect_breach("a kernel writes pageable memory" "Segmentation fault" "")
expect_breach("a kernel writes past an allocation" "Segmentation fault" "")
expect_breach("an event outlives its stream" 70 "hipEventSynchronize is given an event whose stream is destroyed")
expect_breach("another thread copies during a capture" 70 "hipMemcpy is illegal during a capture")
expect_breach("a thread allocates during its capture" 70 "hipMalloc is illegal during a capture")
expect_breach("an error is left behind" 70 "the error 2 left behind")
expect_breach("a code image is freed" 70 "image of a loaded module has been freed")
expect_breach("a shuffle has missing lanes" 70 "missing lanes")
expect_breach("an atomic goes over PCIe" 70 "drops an atomic")

function(expect_caught fault case symptom)
  foreach(architecture gfx942 gfx1100)
    expect(1 "FAILED ${case}: ${symptom}" ${CMAKE_COMMAND} -E env HIP_EMULATOR_FAULT=${fault}
           ${EMULATE} ${architecture} ${ISOKERN} conform --device hip --filter ${case})
  endforeach()
endfunction()

expect_caught(contraction floats/f32/contraction "contracts a . b . c")
expect_caught(contraction floats/f64/contraction "contracts a . b . c")
expect_caught(subnormals floats/subnormal-products "flushes subnormals")
expect_caught(wave-width collectives/tile/32 "gives wrong values")
expect_caught(barrier groups/barrier/256 "gives wrong values")

# A matrix unit that sums in another order fails its probe, and products keep their bits.
expect(0 "3 passed" ${CMAKE_COMMAND} -E env HIP_EMULATOR_FAULT=matrix-order
       ${EMULATE} gfx942 ${ISOKERN} conform --device hip --filter arrays/matmul/f64/* --filter arrays/matmul/70x53x50)
