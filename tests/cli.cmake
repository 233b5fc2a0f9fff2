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
set(bare ${with} --unset=ISOKERN_DEVICE --unset=OCL_ICD_FILENAMES OCL_ICD_VENDORS=${SCRATCH}/no-drivers CUDA_VISIBLE_DEVICES=
         HIP_VISIBLE_DEVICES=-1)
expect(0 "\\* cpu .*cuda +unavailable: [^\n]+.*hip +unavailable: [^\n]+.*opencl +unavailable: [^\n]+" ${bare} ${ISOKERN} devices)
expect(0 "^{" ${bare} ${ISOKERN} devices --json)
expect_json("${output}" "^1$" format)
expect_json("${output}" "^cpu$" default)
expect_json("${output}" "^reference$" devices 0 id)
expect_json("${output}" "^OFF$" backends 2 available)
expect_json("${output}" "." backends 2 problem)

# Each major version of AMD's runtime, mocked.
if(HIP_PLATFORM STREQUAL "amd")
  foreach(major 5 6 7)
    set(mocked ${with} ROCM_PATH=${SCRATCH}/rocm${major} ${ISOKERN})
    expect(0 "hip:0 +Mock .HIP ${major}.2, gfx942.\n +304 compute units, 192.0 GiB" ${mocked} devices)
    expect(1 "HIP failed at creating a stream: hipErrorNotSupported" ${mocked} conform --device hip --filter control/exits)
  endforeach()
endif()

execute_process(COMMAND ${ISOKERN} devices OUTPUT_VARIABLE listing)

# ISOKERN_CHECK works on every device, and what a program never waits for is still reported.
string(REGEX MATCHALL "(cpu|[a-z]+:[0-9]+)  " ids "${listing}")
foreach(id IN LISTS ids)
  string(STRIP ${id} id)
  expect(0 "^item 0 was here\n$" ${with} ISOKERN_DEVICE=${id} ISOKERN_CHECK=0 ${UNWAITED})
  expect(0 "^item 0 was here\n.*unwaited.cpp:11: write out of range: item 4" ${with} ISOKERN_DEVICE=${id} ISOKERN_CHECK=1 ${UNWAITED})
endforeach()
expect(0 "ISOKERN_CHECK is \"yes\"; expected 1 or 0" ${with} ISOKERN_CHECK=yes ${UNWAITED})

if(listing MATCHES "opencl:0 ")
  expect(0 "ISOKERN_OPENCL_IL is \"ptx\"; expected spirv or source" ${with} ISOKERN_OPENCL_IL=ptx ${ISOKERN} devices)
  expect(0 "opencl:0 [^\n]*OpenCL C" ${with} ISOKERN_OPENCL_IL=source ${ISOKERN} devices)
  set(as_spirv ${with} ISOKERN_OPENCL_IL=spirv ISOKERN_DUMP=${SCRATCH}/dump ${ISOKERN} conform --device opencl --filter control/exits)
  if(listing MATCHES "opencl:0 [^\n]*SPIR-V")
    file(REMOVE_RECURSE ${SCRATCH}/dump)
    expect(0 "1 passed" ${as_spirv})
    expect(0 "\\.spv\n.*\\.spvasm\n" ls ${SCRATCH}/dump)
  else()
    expect(1 "ISOKERN_OPENCL_IL is spirv, but" ${as_spirv})
  endif()
endif()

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
