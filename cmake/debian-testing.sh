#!/usr/bin/env bash
# Usage: debian-testing.sh STATE_FOLDER APT_GET_ARGS
#
# Runs apt-get on Debian testing, from the machine's own mirror and without root. Apt works in the
# private STATE_FOLDER, so the machine's packages and lists stay as they are.
set -euo pipefail

suite=forky
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
state=$1
shift

fail() {
  echo "dev: $*" >&2
  exit 1
}

# The URI of the first Debian archive among the machine's apt sources.
debian_mirror() {
  # shellcheck disable=SC2016 # The $(...) is apt's own syntax.
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | sed -n 1p
}

command -v apt-get >/dev/null && [[ -f $keyring ]] ||
  fail "install apt and debian-archive-keyring, which fetch packages of Debian testing"
mirror=$(debian_mirror) ||
  fail "add a Debian mirror to apt's sources, or install ROCm and build with plain CMake"

mkdir -p "$state"/{lists,archives}/partial
: >"$state/status"  # Nothing is installed. Apt puts its locks beside this file.
echo "deb [signed-by=$keyring] $mirror $suite main" >"$state/sources.list"
apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
  -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update --error-on=any
cd "$state"
"${apt[@]}" "$@"
