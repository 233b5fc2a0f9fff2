# shellcheck shell=bash
# What ./dev installs with no root: environments from conda-forge and PyPI, in the user's cache. Sourced by ./dev.

drivers=${XDG_CACHE_HOME:-$HOME/.cache}/isokern-drivers

# Whether the environment NAME was made whole, from this list: is_installed NAME PACKAGE...
is_installed() { [[ -e $drivers/$1/installed && $(<"$drivers/$1/installed") == "${*:2}" ]]; }

# from_conda_forge NAME PACKAGE...
from_conda_forge() {
  ! is_installed "$@" || return 0
  if [[ $install == no ]] || ! present micromamba; then
    echo "This needs ${*:2} from conda-forge in $drivers/$1; put micromamba on the PATH and let it install" >&2
    return 1
  fi
  step "Installing what is missing: ${*:2}, in $drivers/$1"
  rm -rf "${drivers:?}/$1"
  micromamba create -q -y -p "$drivers/$1" -c conda-forge "${@:2}"
  echo "${*:2}" >"$drivers/$1/installed"
}

# from_pypi NAME PACKAGE...
from_pypi() {
  ! is_installed "$@" || return 0
  if [[ $install == no ]]; then
    echo "This needs ${*:2} from PyPI in $drivers/$1" >&2
    return 1
  fi
  require /usr/share/doc/python3-venv:python3-venv /usr/bin/python3-config:python3-dev
  step "Installing what is missing: ${*:2}, in $drivers/$1"
  /usr/bin/python3 -m venv --clear "$drivers/$1" && "$drivers/$1/bin/pip" install --quiet "${@:2}" &&
    echo "${*:2}" >"$drivers/$1/installed"
}

torch_python=$drivers/torch/bin/python
require_torch() { from_conda_forge torch python=3.12 pytorch-cpu numpy jax nanobind pip scikit-build-core; }

# Whether the active conda environment is one like environment.yml.
is_in_conda() { [[ -e ${CONDA_PREFIX:-/absent}/include/CLI/CLI.hpp && -x $CONDA_PREFIX/bin/c++ ]]; }

may_use_apt() {
  present apt-get || return 1
  ((EUID == 0)) || { present sudo && { [[ " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]] || sudo -n true 2>/dev/null; }; }
}

# Whether something of these is missing, which apt cannot bring and micromamba can: needs_conda REQUIREMENT...
needs_conda() {
  local requirement
  [[ $install == yes ]] && ! may_use_apt && present micromamba || return 1
  for requirement; do present "${requirement%:*}" || return 0; done
  return 1
}

# Runs ./dev with these arguments in the environment of environment.yml.
in_conda() {
  local packages
  readarray -t packages < <(sed -n 's/^  - //p' environment.yml)
  from_conda_forge conda "${packages[@]}"
  micromamba run -p "$drivers/conda" ./dev "$@"
}
