# shellcheck shell=bash
# Takes packages from a later Debian than this machine's. A private source list leaves the system as
# it is, and apt checks each package against the archive's signature as usual.

# Testing, and then unstable.
later_suites=(forky sid)

debian_mirrors() {
  # shellcheck disable=SC1091,SC2016  # The file is not part of the project, and apt expands $(...).
  apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" "Component: main" | sort -u
}

# unpack_from_suite MIRROR SUITE deb|deb-src|deb-tree PACKAGE: into ./root, with apt's files beside it.
unpack_from_suite() {
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Dir::State::Status=/dev/null
    -o Acquire::Languages=none -o APT::Update::Error-Mode=any -o "APT::Sandbox::User=$(id -un)"
    -o Acquire::AllowInsecureRepositories=false -o APT::Get::AllowUnauthenticated=false)
  mkdir -p lists/partial cache/archives/partial
  echo "${3%-tree} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $1 $2 main" >sources.list
  "${apt[@]}" update || return
  if [[ $3 == deb ]]; then
    "${apt[@]}" download "$4" && dpkg -x "$4"_*.deb root
  elif [[ $3 == deb-tree ]]; then
    "${apt[@]}" install --download-only --no-install-recommends -y "$4" &&
      find cache/archives -name '*.deb' -print0 | xargs -0 -I{} dpkg -x {} root
  else
    "${apt[@]}" source --tar-only --only-source "$4" && mkdir root &&
      tar -xf "$4"_*.orig.tar.?z -C root --strip-components=1 --no-same-owner
  fi
}

# unpack_later_package deb|deb-src|deb-tree PACKAGE FOLDER [CHECK]: replaces the folder, from the
# first suite that has the package. Of a source package it takes upstream's files, without Debian's
# patches. deb-tree is a package with all that it depends on, down to the C library.
# CHECK is a command that is given the unpacked folder, and may refuse it.
unpack_later_package() {
  local work=$3.partial mirror suite log=
  for mirror in $(debian_mirrors); do
    for suite in "${later_suites[@]}"; do
      rm -rf "$work" && mkdir -p "$work"
      if log+=$(cd "$work" && unpack_from_suite "$mirror" "$suite" "$1" "$2" 2>&1)$'\n' &&
        "${4-true}" "$work/root"; then
        rm -rf "$3" && mv "$work/root" "$3" && rm -rf "$work"
        return
      fi
    done
  done
  rm -rf "$work"
  printf %s "$log" >&2
  return 1
}
