# shellcheck shell=bash
# ./dev emulate and ./dev amd: the hip backend on emulated AMD GPUs, and on a real one. Sourced by ./dev.

require_emulator() {
  require /usr/lib/llvm-19/include/llvm-c:llvm-19-dev '<boost/context/fiber.hpp>:libboost-context-dev' \
    llvm-objdump-19:llvm-19
  from_conda_forge rocm-6.3 hip-runtime-amd=6.3.3
}

command_emulate() {
  local chosen=(--label-exclude full)
  [[ ${1:-} != --full ]] || chosen=()
  require "${for_building[@]}"
  require_emulator
  build_with_tests -DISOKERN_TEST_ROCM="$rocm"
  run_tests --label-regex emulated "${chosen[@]}"
}

command_amd() {
  build_with_tests -DISOKERN_WERROR=OFF
  tools/amd-report "$build/bin" "$build/isokern-amd.tar.gz" "$@"
}
