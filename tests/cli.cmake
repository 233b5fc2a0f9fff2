include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)
set(with ${CMAKE_COMMAND} -E env)

# The value at a path of keys in `json` must match `pattern`.
function(expect_json json pattern)
  string(JSON value GET "${json}" ${ARGN})
  if(NOT value MATCHES "${pattern}")
    message(SEND_ERROR "${ARGN}: expected \"${pattern}\", got \"${value}\"")
  endif()
endfunction()

expect(0 "^isokern [0-9]" ${ISOKERN} --version)
expect(2 "conform" ${ISOKERN})
expect(2 "--frobnicate" ${ISOKERN} conform --frobnicate)

# With no driver at all, it starts and says why each backend is missing.
file(MAKE_DIRECTORY ${SCRATCH}/no-drivers)
set(bare ${with} --unset=ISOKERN_DEVICE --unset=OCL_ICD_FILENAMES OCL_ICD_VENDORS=${SCRATCH}/no-drivers CUDA_VISIBLE_DEVICES=)
expect(0 "\\* cpu .*cuda +unavailable: [^\n]+.*opencl +unavailable: [^\n]+" ${bare} ${ISOKERN} devices)
expect(0 "^{" ${bare} ${ISOKERN} devices --json)
expect_json("${output}" "^1$" format)
expect_json("${output}" "^cpu$" default)
expect_json("${output}" "^reference$" devices 0 id)
expect_json("${output}" "^OFF$" backends 2 available)
expect_json("${output}" "." backends 2 problem)

expect(0 "3 compute units" ${with} ISOKERN_THREADS=3 ${ISOKERN} devices)
expect(0 "cpu +unavailable: ISOKERN_THREADS is \"many\"" ${with} ISOKERN_THREADS=many ${ISOKERN} devices)
expect(0 "no default device: ISOKERN_DEVICE" ${with} ISOKERN_DEVICE=tpu ${ISOKERN} devices)
expect(0 "cpu +note: ISOKERN_CC" ${with} ISOKERN_CC=no-such-cc ${ISOKERN} devices)

expect(0 "^control/exits\ncontrol/exits/general\n$" ${ISOKERN} conform --list --filter control/ex*)
expect(0 "conform: 1 passed, 0 failed, 0 skipped" ${ISOKERN} conform --device cpu --device cpu --filter control/exits)
expect(1 "FAILED control/exits.*1 failed" ${with} ISOKERN_CC=false ${ISOKERN} conform --device cpu --filter control/exits)
expect(2 "matches nothing" ${ISOKERN} conform --filter nothing)
expect(2 "^isokern: ik::device: unknown device \"tpu\"" ${ISOKERN} conform --device tpu)

expect(0 "cpu/exp .*x .*OpenMP" ${ISOKERN} bench --quick --device cpu --filter exp --json ${SCRATCH}/bench.json)
file(READ ${SCRATCH}/bench.json report)
expect_json("${report}" "^1$" context isokern_format)
expect_json("${report}" "^[0-9]" benchmarks 0 ratio)
expect(2 "no native baseline" ${ISOKERN} bench --device reference)
expect(2 "cannot write" ${ISOKERN} bench --device cpu --json ${SCRATCH}/no-such-folder/bench.json)
