# shellcheck shell=bash
# What each system test starts with, inside the namespaces that `run` made for it.
# shellcheck source=tests/system/checks.bash
. ./checks.bash
(($$ == 1)) || fail "start this through tests/system/run"

project=$(readlink -f ../..) build=$project/build
work=$1
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /dev/shm
ip link set lo up
cd "$work" || exit
export HOME=$work
unset HIPGRAPH_URL XDG_RUNTIME_DIR KUBECONFIG

# Unpacks the packages into $work/root, and puts their programs on the PATH.
unpack_packages() {
  local package
  for package in "$build"/packages/*.deb; do
    dpkg -x "$package" root
  done
  PATH=$work/root/usr/bin:$PATH
}
