#!/usr/bin/env bash
# The checks of `./dev clients`. This runs inside the ROCm 7.2 root, with a home folder of its own.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
work=$HOME
checks=(llama rocprim rocfft speed rocblas hipblaslt miopen rocrand rccl)

# The Debian packages that each check needs, and the checks whose programs are built for ROCm 6.
llama='llama.cpp-tools-extra llama.cpp-examples libggml0-backend-hip'
declare -A packages=([llama]=$llama [speed]=$llama [rocprim]=librocprim-tests
  [rocfft]=librocfft0-tests [rocblas]=librocblas5-tests [hipblaslt]=libhipblaslt1-tests
  [miopen]=libmiopen1-tests [rocrand]=librocrand1-tests [rccl]='librccl-dev librccl1-tests')
release_of() { if [[ $1 =~ ^(llama|speed|rocprim|rocfft)$ ]]; then echo 6; else echo 7; fi; }

# Usage: packages_of CHECK...
packages_of() {
  local check
  for check; do tr ' ' '\n' <<<"${packages[$check]}"; done | sort -u
}

usage() {
  cat <<END
Usage: ./dev clients [CHECK...]       run some of the checks, or all
       ./dev clients -- COMMAND...    run a command beside the clients, with build/bin in its PATH

Runs programs that Debian has built, unmodified, on its ROCm and the emulated GPU. A check's first run
adds them to the root of ./dev rocm7; all of them take about 2 GB of downloads. The exit status is 1 if
a check fails.

  llama      llama.cpp's logits, against those of its CPU backend
  rocprim    rocPRIM's graph tests
  rocfft     rocFFT's graph test
  speed      llama.cpp's host overhead on stock and on hipshot; needs two idle cores
  rocblas, hipblaslt, miopen, rocrand
             slices of their own tests, eager and captured
  rccl       collectives on up to 8 GPUs and two hosts, and what a token costs; needs 16 GB of memory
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

# Usage: on_both TITLE PATTERN FUNCTION ARGS..., where the function takes the runtime first.
on_both() {
  local runtime
  for runtime in stock hipshot; do expect "$1, on $runtime" "$2" "$3" $runtime "${@:4}"; done
}

# Usage: sum_of COUNT..., of the emulator's counts over the processes whose output is in `messages`
sum_of() {
  local IFS='|'
  grep -aoP " ($*)=\K\d+" messages | awk '{ sum += $1 } END { print sum }'
}

# Usage: traced FILE EMULATOR_OPTIONS PROGRAM...
# The trace must have one event for each dispatch and copy that the emulator counted, but ROCr's own.
traced() {
  local events dispatches
  hipshot trace --emulate="stats,$2" -o "$1" -- "${@:3}" >output 2>messages || return
  events=$(grep -acE '"cat":"(kernel|copy|fill)"' "$1")
  dispatches=$(($(sum_of base format4 sdma_copies) - $(sum_of rocr_dispatches)))
  echo "$events events, $dispatches dispatches"
  ((events == dispatches))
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
  --packages)
    packages_of "${@:2}"
    exit
    ;;
  --) exec "${@:2}" ;;
esac

mkdir -p "$work/logs"
cd "$work"
for package in libhsa-runtime64-1 "libamdhip64-$(release_of "$1")" $(packages_of "$@"); do
  printf '%-22s %s\n' "$package" "$(sed -n 's/^Version: //p' "/packages/$package")"
done
for check; do
  echo
  "check_$check"
done
((failures == 0)) || {
  echo "$failures failed" >&2
  exit 1
}
