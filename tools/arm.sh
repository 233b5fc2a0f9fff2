# shellcheck shell=bash
# ./dev arm: the suite on AArch64, under qemu, with the digests of this machine's own build. Sourced by ./dev.

# shellcheck disable=SC2120  # the last line of ./dev passes them
command_arm() {
  local arm=$build-arm qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu) processor
  require aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64:qemu-user
  build_with_tests
  step "Building for AArch64"
  configure release "$arm" --toolchain cmake/aarch64.cmake -DISOKERN_WERROR=ON -DISOKERN_BUILD_BENCH=OFF \
    -DISOKERN_SPIRV=OFF -DISOKERN_MPI=OFF
  cmake --build "$arm" -j "$jobs" --target isokern_cli every_rank

  # qemu emulates one process, and not those that it starts. This machine's helper and libLLVM make NEON code as well.
  cp "$build/lib/isokern/isokern-llvm" "$arm/lib/isokern"
  export ISOKERN_CACHE_SIZE=0 ISOKERN_LLVM
  ISOKERN_LLVM=$(c++ -print-file-name=libLLVM-15.so.1)
  for processor in cortex-a72 neoverse-n1; do  # without and with the atomics of Armv8.1
    step "As a $processor"
    QEMU_CPU=$processor "${qemu[@]}" "$arm/bin/every_rank"
    QEMU_CPU=$processor "${qemu[@]}" "$arm/bin/isokern" conform --device cpu --filter 'atomics/*'
  done

  step "The suite, on x86-64 and on AArch64"
  "$build/bin/isokern" conform --device cpu --json "$arm/x86-64.json" "$@"
  QEMU_CPU=neoverse-n1 "${qemu[@]}" "$arm/bin/isokern" conform --device cpu --timeout 3600 --json "$arm/aarch64.json" "$@" |
    tee "$arm/verdict"
  require_shown_faults "$arm/verdict"
  "$build/bin/isokern" compare "$arm/x86-64.json" "$arm/aarch64.json"
}
