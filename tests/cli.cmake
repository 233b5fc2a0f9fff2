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
expect(0 "--timeout SECONDS" ${ISOKERN} conform --help)
expect(0 "all[ \n]+but[ \n]+reference" ${ISOKERN} bench --help)

# With no driver at all, it starts and says why each backend is missing.
file(MAKE_DIRECTORY ${SCRATCH}/no-drivers)
set(bare ${with} --unset=ISOKERN_DEVICE --unset=OCL_ICD_FILENAMES OCL_ICD_VENDORS=${SCRATCH}/no-drivers CUDA_VISIBLE_DEVICES=
         HIP_VISIBLE_DEVICES=-1)
expect(0 "\\* cpu .*cuda +unavailable: [^\n]+.*hip +unavailable: [^\n]+.*opencl +unavailable: [^\n]+" ${bare} ${ISOKERN} devices)
expect(0 "^{" ${bare} ${ISOKERN} devices --json)
expect_json("${output}" "^1$" format)
expect_json("${output}" "^isokern-devices$" kind)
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
  # A runtime that the application has loaded wins over any other, also if its name has no version.
  file(COPY_FILE ${SCRATCH}/rocm6/lib/libamdhip64.so.6 ${SCRATCH}/libamdhip64.so)
  foreach(loaded rocm6/lib/libamdhip64.so.6 libamdhip64.so)
    expect(0 "Mock .HIP 6.2, gfx942" ${with} LD_PRELOAD=${SCRATCH}/${loaded} ROCM_PATH=${SCRATCH}/rocm7
           LD_LIBRARY_PATH=${SCRATCH}/rocm7/lib ${ISOKERN} devices)
  endforeach()
endif()

# NVRTC finds its builtins where only CUDA_HOME tells of it.
if(EXISTS ${CUDA_HOME}/lib64/libnvrtc.so AND EXISTS /lib64/ld-linux-x86-64.so.2)
  expect(0 "cuda:sm_90" ${with} --unset=LD_LIBRARY_PATH CUDA_HOME=${CUDA_HOME} /lib64/ld-linux-x86-64.so.2 --inhibit-cache
         ${ISOKERN} precompile --target cuda:sm_90 -o ${SCRATCH}/home.ikb -- ${SAXPY} 100)
endif()

execute_process(COMMAND ${ISOKERN} devices OUTPUT_VARIABLE listing)

# ISOKERN_CHECK works on every device, and what a program never waits for is still reported.
string(REGEX MATCHALL "(cpu|[a-z]+:[0-9]+)  " ids "${listing}")
foreach(id IN LISTS ids)
  string(STRIP ${id} id)
  expect(0 "^item 0 was here\n$" ${with} ISOKERN_DEVICE=${id} ISOKERN_CHECK=0 ${UNWAITED})
  expect(0 "^item 0 was here\n.*unwaited.cpp:12: write out of range: item 4" ${with} ISOKERN_DEVICE=${id} ISOKERN_CHECK=1 ${UNWAITED})
endforeach()
expect(0 "^item 0 was here\n$" ${with} ISOKERN_DEVICE=cpu ISOKERN_CHECK=off ${UNWAITED})
expect(0 "write out of range: item 4" ${with} ISOKERN_DEVICE=cpu ISOKERN_CHECK=on ${UNWAITED})
expect(0 "ISOKERN_CHECK is \"maybe\"; expected 1, 0, on or off" ${with} ISOKERN_CHECK=maybe ${UNWAITED})

if(listing MATCHES "opencl:0 ")
  expect(0 "ISOKERN_OPENCL_IL is \"ptx\"; expected spirv or source" ${with} ISOKERN_OPENCL_IL=ptx ${ISOKERN} devices)
  expect(0 "opencl:0 [^\n]*OpenCL C" ${with} ISOKERN_OPENCL_IL=source ${ISOKERN} devices)
  foreach(value 1 0 on off)
    expect(0 "opencl:0 " ${with} ISOKERN_OPENCL_WORKAROUNDS=${value} ${ISOKERN} devices)
  endforeach()
  set(as_spirv ${with} ISOKERN_OPENCL_IL=spirv ISOKERN_DUMP=${SCRATCH}/dump ${ISOKERN} conform --device opencl --filter control/exits)
  if(listing MATCHES "opencl:0 [^\n]*SPIR-V")
    file(REMOVE_RECURSE ${SCRATCH}/dump)
    expect(0 "1 passed" ${as_spirv})
    expect(0 "\\.spv\n.*\\.spvasm\n" ls ${SCRATCH}/dump)
  else()
    expect(1 "ISOKERN_OPENCL_IL is spirv, but" ${as_spirv})
    expect(2 "does not accept SPIR-V" ${ISOKERN} conform --device opencl --il spirv)
  endif()
endif()

expect(0 "3 compute units" ${with} ISOKERN_THREADS=3 ${ISOKERN} devices)
expect(0 "cpu +unavailable: ISOKERN_THREADS is \"many\"" ${with} ISOKERN_THREADS=many ${ISOKERN} devices)
expect(0 "no default device: ISOKERN_DEVICE" ${with} ISOKERN_DEVICE=tpu ${ISOKERN} devices)
expect(0 "cpu +note: ISOKERN_CC" ${with} ISOKERN_CC=no-such-cc ${ISOKERN} devices)

expect(0 "^control/exits\ncontrol/exits/general\n$" ${ISOKERN} conform --list --filter control/ex*)
expect(0 "conform: 1 passed\n" ${ISOKERN} conform --device cpu --device cpu --filter control/exits)
expect(1 "FAILED control/exits.*1 failed" ${with} ISOKERN_CC=false ${ISOKERN} conform --device cpu --filter control/exits)
expect(2 "matches nothing" ${ISOKERN} conform --filter nothing)
expect(0 "^control/exits\n$" ${ISOKERN} conform --list --filter control/ex* --exclude */general)
expect(2 "--exclude 'nothing' matches nothing" ${ISOKERN} conform --exclude nothing)
expect(2 "leaves nothing to run" ${ISOKERN} conform --filter control/ex* --exclude control/*)
expect(2 "^isokern: ik::device: unknown device \"tpu\"" ${ISOKERN} conform --device tpu)
expect(0 "large/elements\n.*sweeps/f32/exp\n" ${ISOKERN} conform --full --list)
expect(0 "fuzz +[0-9]+ passed in" ${ISOKERN} conform --device cpu --filter fuzz/* --fuzz 0.1 --seed 7)
expect(0 "conform: 1 passed" ${ISOKERN} conform --device cpu --filter fuzz/groups/1207)
expect(0 "not run: .*\"opencl\" is unavailable" ${bare} ${ISOKERN} conform --filter memory/transfers)
expect(2 "no --filter matches its kernels" ${ISOKERN} conform --fuzz 1 --filter control/exits)
expect(2 "^--seed" ${ISOKERN} conform --fuzz 1 --seed 99999999999999999999)

# A malformed setting stops each command that judges or measures, even with its backend absent or not asked for.
file(REMOVE_RECURSE ${SCRATCH}/launches)
expect(0 "1 passed" ${with} ISOKERN_CAPTURE=${SCRATCH}/launches ${ISOKERN} conform --device reference --filter control/exits)
file(GLOB launches ${SCRATCH}/launches/*.ikr)
list(GET launches 0 launch)
foreach(bad THREADS=many THREADS=0 THREADS=1025 OPENCL_IL=ptx OPENCL_WORKAROUNDS=2 CHECK=maybe JIT=2 MPI_DIRECT=maybe
            COMPILE_TIMEOUT=soon CACHE_SIZE=big CC=no-such-cc DEVICE=tpu DEVICE=cpu:0 DEVICE=cuda: DEVICE=cuda:1x
            CAPTURE=${CMAKE_CURRENT_LIST_FILE}/folder DUMP=${CMAKE_CURRENT_LIST_FILE}/folder)
  string(REGEX REPLACE "=.*" "" name ${bad})
  set(mistaken 2 "^isokern: ISOKERN_${name}[ :]" ${bare} ISOKERN_${bad} ${ISOKERN})
  expect(${mistaken} conform --filter memory/transfers)
  expect(${mistaken} conform --filter memory/transfers --device reference --il source)
  expect(${mistaken} replay ${launch})
  expect(${mistaken} bench --quick --filter exp)
endforeach()
# Any plain spelling of a setting works.
expect(0 "1 passed" ${with} ISOKERN_DEVICE=CPU ISOKERN_CHECK=true ISOKERN_CACHE_SIZE=2GB "ISOKERN_THREADS= +2" ISOKERN_JIT=Yes
       ISOKERN_COMPILE_TIMEOUT=10min ISOKERN_OPENCL_IL=SPIR-V ${ISOKERN} conform --device CPU --filter control/exits)
# Sound settings for a driver that is absent are no mistake.
set(sound ${bare} ISOKERN_DEVICE=opencl:1 ISOKERN_OPENCL_IL=source ISOKERN_OPENCL_WORKAROUNDS=off ISOKERN_JIT=0 ${ISOKERN})
expect(0 "not run: .*\"opencl\" is unavailable" ${sound} conform --filter memory/transfers)
expect(0 "not run: .*\"opencl\" is unavailable" ${sound} replay ${launch})

# An interrupted run leaves nothing behind.
file(REMOVE_RECURSE ${SCRATCH}/tmp)
file(MAKE_DIRECTORY ${SCRATCH}/tmp)
expect(2 "interrupted" ${with} TMPDIR=${SCRATCH}/tmp timeout --preserve-status 2 ${ISOKERN} conform --device cpu --fuzz 60)
expect(0 "^$" ls ${SCRATCH}/tmp)
foreach(bad --timeout=0 --timeout=nan --fuzz=-1 --seed=3 --jobs=0 --il=ptx)
  string(REGEX REPLACE "=.*" "" option ${bad})
  expect(2 "^${option}" ${ISOKERN} conform ${bad})
endforeach()
expect(2 "cannot write" ${ISOKERN} conform --html ${SCRATCH}/no-such-folder/conform.html)
expect(2 "cannot open" ${ISOKERN} conform --baseline ${SCRATCH}/no-such-file.json)
expect(2 "cannot use .* as a baseline" ${ISOKERN} conform --baseline ${CMAKE_CURRENT_LIST_FILE})

# Other tests may be on the cores, and a row then has no ratio and no share.
expect(0 "cpu/exp .*(x |IN DOUBT).*OpenMP" ${ISOKERN} bench --quick --device cpu --filter exp --json ${SCRATCH}/bench.json)
file(READ ${SCRATCH}/bench.json report)
expect_json("${report}" "^1$" context isokern_format)
expect_json("${report}" "." context isokern_device:cpu)
expect_json("${report}" "^[0-9]" context isokern_copy_rate:cpu)
foreach(counter us gb_per_s native_gb_per_s)
  expect_json("${report}" "^[0-9]" benchmarks 0 ${counter})
endforeach()
expect(0 "cpu/stencil .*OpenMP.*of the [01] that both" ${ISOKERN} bench --quick --device cpu --filter exp --filter stencil
       --baseline ${SCRATCH}/bench.json --html ${SCRATCH}/bench.html)
expect(0 "<svg.*stencil" ${CMAKE_COMMAND} -E cat ${SCRATCH}/bench.html)
expect(0 "bench.json, cpu: .*\nexp +([0-9]|in doubt)" ${ISOKERN} compare ${SCRATCH}/bench.json --html ${SCRATCH}/bench.html)
expect(2 "measured with --quick" ${ISOKERN} bench --baseline ${SCRATCH}/bench.json --gate 10%)
expect(2 "expected a percentage" ${ISOKERN} bench --baseline ${SCRATCH}/bench.json --gate 0.1)
expect(0 "cpu/sweep/008/arithmetic/max .* max i32 \\(1880\\).*calls(, the geometric mean| are in doubt)" ${ISOKERN} bench --sweep 1 --quick
       --device cpu --filter */arithmetic/* --json ${SCRATCH}/sweep.json)
file(READ ${SCRATCH}/sweep.json report)
expect_json("${report}" "function.:.max" context isokern_call:sweep/008/arithmetic/max)
expect_json("${report}" "^[0-9]" benchmarks 0 us)
expect(2 "--sweep" ${ISOKERN} bench --sweep -1)
expect(2 "cannot use .* as a baseline" ${ISOKERN} bench --baseline ${CMAKE_CURRENT_LIST_FILE})
expect(2 "no native baseline" ${ISOKERN} bench --device reference)
expect(2 "cannot write" ${ISOKERN} bench --device cpu --json ${SCRATCH}/no-such-folder/bench.json)
