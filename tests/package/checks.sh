# shellcheck shell=bash
# What the tests of this folder share. It leaves the caller in a scratch folder, `scratch`.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Usage: expect TEXT COMMAND...
expect() {
  local output
  output=$(XDG_CACHE_HOME=$scratch/cache "${@:2}" 2>&1) || fail "${*:2} printed: $output"
  [[ $output == *"$1"* ]] || fail "${*:2} did not print '$1', but: $output"
}

# Usage: check_layout PREFIX
check_layout() {
  local strays
  strays=$(cd "$1" && find . ! -type d ! -path '*hipshot*')
  [[ -z $strays ]] || fail "these could overwrite or shadow ROCm's files: $strays"
  strays=$(cd "$1" && find . -name 'libamdhip64*' ! -path './lib/hipshot/lib/*')
  [[ -z $strays ]] || fail "these could shadow stock: $strays"
}
