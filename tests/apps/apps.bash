# shellcheck shell=bash
# What the tests of real libraries share. Each is an executable file in this folder that sources this
# one, and reports as tests/report.bash says. Its own programs are in `programs`.
#
# It then runs in $work, build/apps/NAME, which is kept so that a second run builds only what has
# changed. It builds as a user would, with only ROCM_PATH and PATH set.

checkout=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/system/checks.bash
. "$checkout/tests/system/checks.bash"
# shellcheck source=tools/packaging/later_debian.bash
. "$checkout/tools/packaging/later_debian.bash"

# shellcheck disable=SC2034  # The tests use it.
programs=$checkout/tests/apps/programs
packages=$checkout/build/deps/apps
work=$checkout/build/apps/${0##*/}
export ROCM_PATH=$checkout/build/lib/hipgraph-cc
PATH=$ROCM_PATH/bin:$PATH

# Build systems do not notice that the compiler has changed.
[[ $work/started -nt $checkout/build/bin/hipgraph-cc ]] ||
  { rm -rf "$work" && mkdir -p "$work" && touch "$work/started"; }
cd "$work" || exit

# need_package deb|deb-src|deb-tree NAME: unpacks it into $packages/NAME, once.
need_package() {
  [[ ! -d $packages/$2 ]] || return 0
  step "fetching $2"
  unpack_later_package "$1" "$2" "$packages/$2" || fail "Debian's package $2 could not be fetched"
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  "$@" >"$work/log" 2>&1 || { tail -n 50 "$work/log" && fail "failed: $*"; }
}

# on_device COMMAND...: runs it with a daemon of its own, as tests/rig/rig.h says.
on_device() {
  local options
  read -ra options <<<"${HIPGRAPH_TEST_DAEMON_ARGS-}"
  "$checkout/build/bin/hipgraph" run --private --backend "${HIPGRAPH_TEST_BACKEND:-cpu}" \
    "${options[@]}" -- "$@"
}
