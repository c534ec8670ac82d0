#!/usr/bin/env bash
# The checks of `./dev clients`. This runs inside the ROCm 7.2 root, with a home folder of its own.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
work=$HOME
checks=(llama rocprim rocfft rocblas speed)

usage() {
  cat <<END
Usage: ./dev clients [CHECK...]       run some of the checks, or all
       ./dev clients -- COMMAND...    run a command beside the clients, with build/bin in its PATH

Runs programs that Debian has built, unmodified, on its ROCm and the emulated GPU. The first run adds
them to the root of ./dev rocm7, which takes 1 GB of downloads. The exit status is 1 if a check fails.

  llama     llama.cpp's logits, against those of its CPU backend
  rocprim   rocPRIM's graph tests
  rocfft    rocFFT's graph test
  rocblas   rocBLAS's graph tests
  speed     llama.cpp's host overhead on stock and on hipshot; needs two idle cores
END
}

failures=0

# Usage: expect TITLE PATTERN COMMAND...
# The command must succeed and print a match of the Perl-style PATTERN. The last is shown.
expect() {
  local title=$1 pattern=$2 log=$work/logs/${1//[^[:alnum:]]/_}.log evidence
  shift 2
  if "$@" >"$log" 2>&1 && evidence=$(grep -aoP "$pattern" "$log" | tail -n 1); then
    printf 'ok      %-58s %s\n' "$title" "$evidence"
  else
    printf 'FAILED  %-58s see %s\n' "$title" "$log"
    failures=$((failures + 1))
  fi
}

# Usage: on RUNTIME EMULATOR_OPTIONS PROGRAM...
on() {
  local -a runtime=()
  [[ $1 == hipshot ]] || runtime=(--stock)
  timeout 1200 hipshot run "${runtime[@]}" --emulate${2:+=$2} -- "${@:3}"
}

# shellcheck source=clients/llama.sh
source "$here/llama.sh"
# shellcheck source=clients/libraries.sh
source "$here/libraries.sh"
# shellcheck source=clients/speed.sh
source "$here/speed.sh"

case ${1:-} in
  --help)
    usage
    exit
    ;;
  --) exec "${@:2}" ;;
esac
for check; do
  if [[ " ${checks[*]} " != *" $check "* ]]; then
    echo "dev: there is no check '$check'; choose from: ${checks[*]}" >&2
    exit 2
  fi
done
(($#)) || set -- "${checks[@]}"

mkdir -p "$work/logs"
cd "$work"
for package in /packages/{libamdhip64-6,libhsa-runtime64-1,libllama0,libggml0,libroc*-tests}; do
  printf '%-20s %s\n' "${package##*/}" "$(sed -n 's/^Version: //p' "$package")"
done
for check; do
  echo
  "check_$check"
done
((failures == 0)) || {
  echo "$failures failed" >&2
  exit 1
}
