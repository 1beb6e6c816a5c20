# shellcheck shell=bash
# Set-up that scripts/run, scripts/test and .ci/run share. It reads no standard input and writes only to standard
# error, because the other two streams belong to torre.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
# Holds Python tools that the distribution lacks or has too old.
venv=$root/build-tools
PATH=$venv/bin:$PATH

say() { echo "torre set-up: $*" >&2; }
have() { command -v "$1" >/dev/null; }
take_turn() { if have flock; then flock "$1"; fi; }
at_least() { printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }
# Left alone, Clang takes the standard library of the distribution's GCC, which may be too old.
clang_flag_for_gcc() { echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"; }

as_root() {
  if [[ $(id -u) == 0 ]]; then
    "$@"
  else
    sudo "$@"
  fi
}

may_use_root() {
  [[ $(id -u) == 0 ]] && return
  have sudo || return
  if [[ -t 2 ]]; then
    local reply
    read -r -p "Install them with sudo apt-get? [y/N] " reply </dev/tty && [[ $reply == [yY]* ]]
  else
    sudo --non-interactive true 2>/dev/null
  fi
}

# Installs those of a list of packages that the distribution has. Fails, with advice, where it cannot or may not.
apt_install() {
  local wanted
  read -ra wanted <<<"${1//$'\n'/ }"
  ((${#wanted[@]})) || return 0
  say "missing: ${wanted[*]}"
  if ! have apt-get; then
    say "there is no apt-get here; docs/building.md lists what to install"
    return 1
  fi
  if ! may_use_root; then
    say "nothing was installed; as root, run: apt-get update && apt-get install ${wanted[*]}"
    return 1
  fi
  { take_turn 8 && install_offered "${wanted[@]}" 8<&-; } 8<"$root/scripts"
}

install_offered() {
  local package offered=()
  as_root apt-get update -qq || say "some package lists could not be updated"
  for package; do
    if apt-cache show "$package" &>/dev/null; then offered+=("$package"); fi
  done
  ((${#offered[@]})) || return 0
  say "installing: ${offered[*]}"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "${offered[@]}"
}

make_venv() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$1"
}

pip_install() {
  [[ -x $venv/bin/pip ]] || make_venv "$venv"
  say "installing into $venv: $*"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
  hash -r
}

# Each argument is PACKAGE:PROGRAM. Prints the packages whose program is missing.
missing_programs() {
  local entry
  for entry; do have "${entry#*:}" || echo "${entry%%:*}"; done
}

missing_tools() {
  [[ -n ${CXX:-} ]] || missing_programs g++:c++
  missing_programs python3:python3 meson:meson ninja-build:ninja pkg-config:pkg-config
}

missing_libraries() {
  local package module header
  while read -r package module header; do
    [[ -e /usr/include/$header || -e /usr/local/include/$header ]] && continue
    pkg-config --exists "$module" 2>/dev/null || echo "$package"
  done <<'TABLE'
libcli11-dev        CLI11          CLI/CLI.hpp
libgtest-dev        gtest          gtest/gtest.h
libhwy-dev          libhwy         hwy/highway.h
libprotozero-dev    protozero      protozero/pbf_reader.hpp
libzstd-dev         libzstd        zstd.h
nlohmann-json3-dev  nlohmann_json  nlohmann/json.hpp
zlib1g-dev          zlib           zlib.h
TABLE
}

install_missing() {
  local tools libraries
  tools=$(missing_tools)
  libraries=$(missing_libraries)
  if ! apt_install "$tools $libraries"; then
    [[ -z $tools ]] || exit 1
    say "going on, and Meson will download the libraries that it does not find"
  fi
  at_least 1.3.0 "$(meson --version)" || pip_install --upgrade meson
  if [[ -z ${CXX:-} ]] && ! at_least 16 "$(c++ -dumpversion)"; then
    have g++-16 || apt_install g++-16 || true
    if ! have g++-16; then
      say "torre needs GCC 16 or later, and c++ is $(c++ -dumpversion): install it, and name it in CXX"
      exit 1
    fi
    export CXX=g++-16
  fi
}

# Builds Ninja targets, in silence if they are up to date.
make_targets() {
  if [[ $(ninja -C "$build" -n "$@") != *'no work to do'* ]]; then ninja -C "$build" "$@"; fi
}

# The default targets without the tests, which older versions of Meson also list as meson-test-prereq.
build_program() {
  local defaults targets
  make_targets build.ninja
  defaults=$(ninja -C "$build" -t query all | sed -n '/outputs:/,$d; s/^    //p')
  mapfile -t targets <<<"$(grep -Ev '^(tests/|meson-)' <<<"$defaults")"
  make_targets "${targets[@]}"
}

build_everything() { make_targets all meson-test-prereq; }

# Installs and configures on first use, then calls one of the two functions above.
set_up_and() {
  {
    # Two runs at once, as in a pipeline, take turns. Whatever the build leaves running must not inherit the lock.
    take_turn 9
    {
      if [[ ! -e $build/build.ninja ]]; then
        install_missing
        meson setup "$build" "$root"
      fi
      "$1"
    } 9<&-
  } 9<"${BASH_SOURCE[0]}" </dev/null >&2
}
