#!/usr/bin/env bash
# The checks of `./dev clients`. This runs inside the ROCm 7.2 root, with a home folder of its own.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
work=$HOME
checks=(llama rocprim rocfft rocblas speed rccl)

# The release of ROCm that a check's programs are built against, and the packages that it names.
release_of() { if [[ $1 == rccl ]]; then echo 7; else echo 6; fi; }
packages=([6]='libamdhip64-6 libllama0 libggml0 librocprim-tests librocfft0-tests librocblas4-tests'
  [7]='libamdhip64-7 librccl1')

usage() {
  cat <<END
Usage: ./dev clients [CHECK...]       run some of the checks, or all
       ./dev clients -- COMMAND...    run a command beside the clients, with build/bin in its PATH

Runs programs that Debian has built, unmodified, on its ROCm and the emulated GPU. The first run adds
them to the root of ./dev rocm7, which takes 1 GB of downloads, and 0.4 GB for RCCL. The exit status is
1 if a check fails.

  llama     llama.cpp's logits, against those of its CPU backend
  rocprim   rocPRIM's graph tests
  rocfft    rocFFT's graph test
  rocblas   rocBLAS's graph tests
  speed     llama.cpp's host overhead on stock and on hipshot; needs two idle cores
  rccl      collectives on up to 8 GPUs and two hosts, and what a token costs; needs 16 GB of memory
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
  timeout "${seconds_allowed:-1200}" hipshot run "${runtime[@]}" --emulate${2:+=$2} -- "${@:3}"
}

# shellcheck source=clients/llama.sh
source "$here/llama.sh"
# shellcheck source=clients/libraries.sh
source "$here/libraries.sh"
# shellcheck source=clients/speed.sh
source "$here/speed.sh"
# shellcheck source=clients/rccl.sh
source "$here/rccl.sh"
# shellcheck source=clients/decoding_cost.sh
source "$here/decoding_cost.sh"

# Usage: choose RELEASE [CHECK...], which prints those of the checks, or of all, for that release
choose() {
  local release=$1 check
  shift
  (($#)) || set -- "${checks[@]}"
  for check; do
    if [[ " ${checks[*]} " != *" $check "* ]]; then
      echo "dev: there is no check '$check'; choose from: ${checks[*]}" >&2
      exit 2
    fi
    [[ $(release_of "$check") != "$release" ]] || echo "$check"
  done
}

case ${1:-} in
  --help)
    usage
    exit
    ;;
  --choose)
    choose "${@:2}"
    exit
    ;;
  --) exec "${@:2}" ;;
esac

mkdir -p "$work/logs"
cd "$work"
for package in libhsa-runtime64-1 ${packages[$(release_of "$1")]}; do
  printf '%-20s %s\n' "$package" "$(sed -n 's/^Version: //p' "/packages/$package")"
done
for check; do
  echo
  "check_$check"
done
((failures == 0)) || {
  echo "$failures failed" >&2
  exit 1
}
