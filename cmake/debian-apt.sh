#!/usr/bin/env bash
# Usage: debian-apt.sh STATE_FOLDER 'SUITE...' APT_GET_ARGS
#
# Runs apt-get on these suites of Debian, without root. Apt works in the private STATE_FOLDER, so the
# machine's packages and lists stay as they are. The caller may put a `status` file there, of what it
# has already, and a `preferences` file. The exit status is 100 if apt fails, and
# 1 if it cannot be run.
set -euo pipefail

mkdir -p "$1"/{lists,archives}/partial
cd "$1"
state=$PWD
read -ra suites <<<"$2"
shift 2

fail() {
  echo "dev: $*" >&2
  exit 1
}

# The address of the first Debian archive among the machine's apt sources.
configured_mirror() {
  # shellcheck disable=SC2016 # The $(...) is apt's own syntax.
  apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' |
    grep -E '/debian/?$' | sed -n 1p
}

command -v apt-get >/dev/null || fail "install apt, which fetches Debian's ROCm packages"
mirror=${HIPSHOT_DEBIAN_MIRROR:-$(configured_mirror)} ||
  fail "apt's sources name no Debian mirror; set HIPSHOT_DEBIAN_MIRROR to one (https://HOST/debian)"

# Ubuntu does not install Debian's keys, but its own signed archive has them.
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
if [[ ! -f $keyring ]]; then
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download debian-archive-keyring ||
    fail "install debian-archive-keyring, whose keys prove that a package is Debian's"
  dpkg-deb -x debian-archive-keyring_*.deb keys
  rm debian-archive-keyring_*.deb
  keyring=/proc/$$/cwd/keys$keyring  # Apt takes no space in this path, and $state may have one.
fi

touch status
# The lists of a dated snapshot of the archive have expired, and it is a mirror all the same.
for suite in "${suites[@]}"; do
  echo "deb [signed-by=$keyring check-valid-until=no] $mirror $suite main"
done >sources.list
apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
  -o Dir::Etc::Preferences="$state/preferences" -o Dir::Etc::PreferencesParts=/dev/null
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
  -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update --error-on=any
"${apt[@]}" "$@"
