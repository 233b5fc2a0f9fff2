# shellcheck shell=bash
# ./dev packages: each way to get isokern, tried as an outside project would, outside the checkout. Sourced by ./dev.

for_packages=(git:git dpkg-shlibdeps:dpkg-dev file:file clang++-19:clang-19)
all_ways=(wheel git_url tarball deb fetch_content add_subdirectory)

# The manual's CMake block that has a word, so that what is tried is what is documented: snippet PAGE WORD
snippet() {
  awk -v word="$2" '/^```cmake/ { text = ""; inside = 1; next }
                    /^```/ { if (inside && index(text, word)) { printf "%s", text; found = 1; exit }; inside = 0 }
                    inside { text = text $0 "\n" }
                    END { exit !found }' "docs/$1.md"
}

# Makes the project $work/NAME, which gets isokern by the block of docs/building.md that has WORD: make_project NAME WORD
make_project() {
  cp -r tests/package "$work/$1"
  cp examples/heat3d.cpp "$work/$1"
  snippet building "$2" >"$work/$1/get_isokern.cmake"
}

# build_project NAME [CMAKE OPTIONS]
build_project() {
  cmake -S "$work/$1" -B "$work/$1/build" -G Ninja --log-level=WARNING "${@:2}"
  cmake --build "$work/$1/build" -j "$jobs" -- -k 0 | { grep -v '^\[[0-9]*/[0-9]*\] ' || true; }
}

# run_everywhere PROGRAM
run_everywhere() {
  local device
  for device in reference cpu "${more_devices[@]}"; do ISOKERN_DEVICE=$device "$1"; done
}

# check_installed NAME PREFIX [CMAKE OPTIONS]
check_installed() {
  local flags
  "$2/bin/isokern" conform --filter 'memory/*' --filter '*/known-answers'

  make_project "$1" 'find_package(isokern'
  build_project "$1" -DCMAKE_PREFIX_PATH="$2" "${@:3}"
  run_everywhere "$work/$1/build/app"
  run_everywhere "$work/$1/build/fast_math"

  export PKG_CONFIG_PATH
  PKG_CONFIG_PATH=$(dirname "$(find "$2" -name isokern.pc)")
  read -ra flags <<<"$(pkg-config --cflags --libs isokern) -Wl,-rpath,$(pkg-config --variable=libdir isokern)"
  c++ -std=c++20 "$work/$1/accept/any_rank.cpp" "${flags[@]}" -o "$work/$1/by-pkg-config"
  run_everywhere "$work/$1/by-pkg-config"
}

# run_heat PROGRAM
run_heat() {
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 ISOKERN_DEVICE=cpu \
    timeout 5m mpirun -n 2 "$1" 16 4
}

check_tarball() {
  local prefix=$work/moved program flags
  tar -xf "$build"/packages/isokern-*.tar.gz -C "$work"
  mv "$work"/isokern-*-linux-* "$prefix"
  if ldd "$prefix/bin/isokern" "$prefix"/lib*/libisokern*.so | grep -E 'lib(fmt|benchmark|isokern)\..*=>' | grep -vF "=> $prefix/"; then
    echo "The tarball takes those from outside itself"
    return 1
  fi
  snippet deploying isokern_add_bundle | if present nvcc; then cat; else sed 's/ cuda:sm_90//'; fi >"$work/bundle.cmake"
  check_installed tarball "$prefix" -DEVERYTHING=ON -DBUNDLE="$work/bundle.cmake"
  for program in complex_gradient conv_activation library network_in_kernel values; do ISOKERN_DEVICE=cpu "$work/tarball/build/$program"; done
  ISOKERN_DEVICE=cpu ISOKERN_JIT=off PATH=/absent "$work/tarball/build/shipped/precompiled" 77

  run_heat "$work/tarball/build/heat3d"
  read -ra flags <<<"$(pkg-config --cflags --libs isokern-mpi) -Wl,-rpath,$(pkg-config --variable=libdir isokern)"
  mpicxx -std=c++20 "$work/tarball/heat3d.cpp" "${flags[@]}" -o "$work/tarball/heat-by-pkg-config"
  run_heat "$work/tarball/heat-by-pkg-config"
}

# It is unpacked, not installed, so that the machine stays as it is.
check_deb() {
  local root=$work/root needs refusal
  needs=$(dpkg-deb --field "$build"/packages/isokern_*.deb Depends)
  echo "It depends on $needs"
  [[ $needs == *libfmt* && $needs != *mpi* ]]
  dpkg-checkbuilddeps -I -d "$needs" /dev/null
  dpkg-deb --extract "$build"/packages/isokern_*.deb "$root"
  check_installed deb "$root/usr"

  refusal=$(cmake -S "$work/deb" -B "$work/deb/build" -DEVERYTHING=ON 2>&1) && return 1
  [[ $refusal == *"there is no isokern::mpi"* ]]
  [[ $(dpkg-deb --field "$build"/packages/isokern-mpi_*.deb Depends) == *isokern*libopenmpi* ]]
  dpkg-deb --extract "$build"/packages/isokern-mpi_*.deb "$root"
  cmake -S "$work/deb" -B "$work/deb/build" --log-level=WARNING -Disokern_DIR="$(dirname "$(find "$root" -name isokern-config.cmake)")"
  cmake --build "$work/deb/build" --target heat3d >/dev/null
  run_heat "$work/deb/build/heat3d"
}

# The working tree as a repository of its own: copy_sources FOLDER
copy_sources() {
  mkdir -p "$1"
  tar -c --exclude='./build*' --exclude='./.*' . | tar -x -C "$1"
  git -C "$1" init -q -b main
  git -C "$1" add -A
  git -C "$1" -c user.name=test -c user.email= commit -q -m Copy
}

# Installs isokern with pip in a new virtual environment, which sees PyTorch, and tries it: check_pip NAME REQUIREMENT
check_pip() {
  local venv=$work/$1-venv
  require_torch
  "$torch_python" -m venv --system-site-packages "$venv"
  "$venv/bin/python" -m pip install --quiet "$2"
  "$venv/bin/isokern" conform --device cpu
  cd "$work"
  "$venv/bin/python" -B "$OLDPWD/tests/python/package.py"
  cd "$OLDPWD"
  check_installed "$1" "$("$venv/bin/python" -m isokern prefix)"

  cp -r examples/torch_operator "$work/$1-operator"
  "$venv/bin/python" -m pip install --quiet --no-build-isolation --no-deps "$work/$1-operator"
  cp examples/torch_operator/check.py "$work"
  "$venv/bin/python" "$work/check.py"
}

check_wheel() {
  from_pypi wheels build auditwheel patchelf
  "$drivers/wheels/bin/pyproject-build" --wheel --outdir "$work/plain" -C build-dir="$build-wheel" >"$work/wheel.log" ||
    { cat "$work/wheel.log" && return 1; }
  PATH=$drivers/wheels/bin:$PATH auditwheel repair --wheel-dir "$build/packages" "$work"/plain/*.whl 2>&1 | tail -n 1
  check_pip wheel "$build"/packages/isokern-*.whl
}

check_git_url() {
  copy_sources "$work/repository"
  check_pip git_url "git+file://$work/repository"
}

# check_subproject NAME [CMAKE OPTIONS]
check_subproject() {
  local prefix=$work/$1/installed
  build_project "$@" -DISOKERN_WERROR=ON -DCMAKE_DISABLE_FIND_PACKAGE_{Catch2,benchmark,CLI11,MPI}=ON --no-warn-unused-cli
  if ninja -C "$work/$1/build" -t targets all | grep -E 'isokern_(cli|bench|conformance|[a-z]*_tests)|saxpy'; then
    echo "A subproject must build only the library"
    return 1
  fi
  build_project "$1" -DISOKERN_BUILD_CLI=ON -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=OFF
  cmake --install "$work/$1/build" --prefix "$prefix" >/dev/null
  rm -rf "${work:?}/$1/build"
  if find "$prefix" | grep -E '\.(hpp|cmake|pc|md)$'; then
    echo "A subproject must install only what runs"
    return 1
  fi
  run_everywhere "$prefix/bin/app"
  run_everywhere "$prefix/bin/fast_math"
  "$prefix/bin/isokern" conform --device cpu
}

# These two are also what checks the other compilers, and with g++ 13 a current fmt, nlohmann-json and CLI11.
# A parent's -ffast-math must change no result.
check_fetch_content() {
  copy_sources "$work/upstream"
  make_project fetched FetchContent
  check_subproject fetched -Disokern_url="file://$work/upstream" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS=-ffast-math
}

check_add_subdirectory() {
  local more_devices=()  # that compiler does not see the system's OpenCL
  from_conda_forge gcc-13 gxx=13 fmt nlohmann_json cli11
  make_project nested add_subdirectory
  copy_sources "$work/nested/isokern"
  check_subproject nested -DCMAKE_CXX_COMPILER="$drivers/gcc-13/bin/g++" -DCMAKE_PREFIX_PATH="$drivers/gcc-13" \
    -DISOKERN_OPENCL=OFF
}

# check_packages [NAME...]
check_packages() {
  local name names=("$@") more_devices=(opencl)
  ((${#names[@]} > 0)) || names=("${all_ways[@]}")
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  export ISOKERN_CACHE_SIZE=0
  for name in "${names[@]}"; do
    step "$name"
    ("check_$name")
  done
}
