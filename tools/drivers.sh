# shellcheck shell=bash
# ./dev test --all-drivers: every OpenCL driver that runs with no GPU, the vendors' compilers, and the oldest and
# newest LLVM. Sourced by ./dev.

all_driver_names=(oclgrind pocl_spirv pocl_source intel_spirv intel_source rusticl rocm_6 rocm_5 hipcc cuda_12 llvm_15 llvm_22)
rocm=$drivers/rocm-6.3

# install_driver NAME
install_driver() {
  case $1 in
    oclgrind) require oclgrind:oclgrind ;;
    pocl_spirv | pocl_source) from_conda_forge pocl-7.1 pocl-cpu=7.1 ;;
    intel_spirv | intel_source) from_conda_forge intel intel-opencl-rt ;;
    rusticl) require /etc/OpenCL/vendors/rusticl.icd:mesa-opencl-icd ;;
    rocm_5) require '<hip/hiprtc.h>:libamdhip64-dev' llvm-objdump-19:llvm-19 ;;
    rocm_6) require_emulator ;;
    hipcc) require hipcc:hipcc /usr/include/rocprim:librocprim-dev ;;
    cuda_12) from_conda_forge cuda-12.9 cuda-nvrtc=12.9 ;;
    llvm_15) require libLLVM-15.so.1:libllvm15 ;;
    llvm_22) from_conda_forge llvm-22 libllvm22 ;;
    *)
      echo "There is no driver \"$1\"; expected some of: ${all_driver_names[*]}" >&2
      return 2
      ;;
  esac
}

# Makes the rest of the subshell see one OpenCL driver: only_driver NAME LIBRARY
only_driver() {
  export OCL_ICD_VENDORS=$PWD/$build/drivers/$1${ISOKERN_OPENCL_IL:+-$ISOKERN_OPENCL_IL}
  unset OCL_ICD_FILENAMES
  mkdir -p "$OCL_ICD_VENDORS"
  echo "$2" >"$OCL_ICD_VENDORS/only.icd"
}

# Fails unless the cases of each workaround show its fault, in what isokern conform printed: require_shown_faults FILE
require_shown_faults() { ! grep 'pass without it' "$1"; }

# Runs the suite on that driver, which `isokern devices` must describe with PATTERN: conform_on PATTERN [ARGS]
conform_on() {
  local listing
  listing=$("$build/bin/isokern" devices)
  if ! [[ $listing =~ $1 ]]; then
    printf 'expected a device like "%s" in:\n%s\n' "$1" "$listing"
    return 1
  fi
  timeout 30m "$build/bin/isokern" conform --device opencl --jobs 1 --timeout 600 "${@:2}" | tee "$OCL_ICD_VENDORS/verdict"
  require_shown_faults "$OCL_ICD_VENDORS/verdict"
}

check_pocl() {
  only_driver pocl-7.1 "$(cat "$drivers/pocl-7.1/etc/OpenCL/vendors/pocl.icd")"
  conform_on "Language 7.1.*$1"
  "$build/bin/groups" opencl
}

check_intel() {
  only_driver intel "$(cat "$drivers"/intel/etc/OpenCL/vendors/*.icd)"
  export LD_LIBRARY_PATH=$drivers/intel/lib
  conform_on "Intel.*$1.*fp64, exact"
  "$build/bin/groups" opencl
}

# The driver takes SPIR-V from a bundle, and its own binaries from the disk cache.
check_stored_code() {
  /usr/bin/python3 -B tests/deploy/bundles.py "$PWD/$build/bin" none -k other_sizes -k other_strides
  /usr/bin/python3 -B tests/deploy/cache.py "$PWD/$build/bin" none -k second_process
}

check_pocl_spirv() {
  check_pocl SPIR-V
  check_stored_code
}
check_pocl_source() { ISOKERN_OPENCL_IL=source check_pocl 'OpenCL C'; }
check_intel_spirv() {
  check_intel SPIR-V
  check_stored_code
}
check_intel_source() { ISOKERN_OPENCL_IL=source check_intel 'OpenCL C'; }

check_oclgrind() {
  only_driver oclgrind /usr/lib/oclgrind/liboclgrind-rt-icd.so
  export OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_LOG=$OCL_ICD_VENDORS/log
  conform_on Oclgrind
  "$build/bin/groups" opencl
  head -n 60 "$OCLGRIND_LOG"
  [[ -e $OCLGRIND_LOG && ! -s $OCLGRIND_LOG ]]
}

check_rusticl() {
  only_driver rusticl "$(cat /etc/OpenCL/vendors/rusticl.icd)"
  export RUSTICL_ENABLE=llvmpipe
  # It compiles anew whenever a launch differs from the last, so thousands of launches take many minutes.
  conform_on 'rusticl.*no fp64' --expected-failures tools/rusticl-failures.txt --exclude 'limits/counts/*'
  "$build/bin/isokern_api_tests" '*holds the sums of its coordinates'  # a double kernel is refused
  timeout 5m "$build/bin/isokern" bench --quick --device opencl --filter launch
}

# check_rocm ARCHITECTURES TESTS
check_rocm() {
  ISOKERN_TEST_ARCHITECTURES=$1 ISOKERN_TEST_OBJDUMP=llvm-objdump-19 "$build/bin/isokern_internal_tests" "$2"
}

check_rocm_5() {
  unset ROCM_PATH
  check_rocm 'gfx90a gfx1030' "$amd_tests"
  "$build/bin/isokern_internal_tests" 'after OpenCL*'
  "$build/bin/isokern_internal_tests" 'after hipRTC*'
}

check_rocm_6() { LD_LIBRARY_PATH=$rocm/lib check_rocm 'gfx90a gfx942 gfx1100 gfx1201' "$amd_tests,[amd-code]"; }
check_hipcc() { check_rocm gfx90a '[hipcc]'; }
check_cuda_12() { LD_LIBRARY_PATH=$drivers/cuda-12.9/lib "$build/bin/isokern_internal_tests" '[old-gpus]'; }

# check_llvm LIBRARY
check_llvm() {
  export ISOKERN_LLVM=$1
  timeout 20m "$build/bin/isokern" conform --device cpu --jobs 1 --fuzz 60
  /usr/bin/python3 -B tests/deploy/llvm.py "$PWD/$build/bin" none
}

check_llvm_15() { check_llvm libLLVM-15.so.1; }
check_llvm_22() { check_llvm "$drivers/llvm-22/lib/libLLVM.so.22.1"; }

# check_drivers quick|full [NAME...]
check_drivers() {
  local name failed=() names=("${@:2}") amd_tests='[amd]'
  [[ $1 == quick ]] || amd_tests='[amd],[amd-full]'
  ((${#names[@]} > 0)) || names=("${all_driver_names[@]}")
  for name in "${names[@]}"; do install_driver "$name"; done
  step "Checking drivers: ${names[*]}"
  mkdir -p "$build/drivers"
  rm -f "$build"/drivers/*.passed
  for name in "${names[@]}"; do
    while (($(jobs -rp | wc -l) >= jobs)); do wait -n || true; done
    (
      "check_$name"
      touch "$build/drivers/$name.passed"
    ) >"$build/drivers/$name.log" 2>&1 &
  done
  wait
  for name in "${names[@]}"; do
    step "$name"
    cat "$build/drivers/$name.log"
    [[ -e $build/drivers/$name.passed ]] || failed+=("$name")
  done
  ((${#failed[@]} == 0)) || step "FAILED: ${failed[*]}"
  ((${#failed[@]} == 0))
}
