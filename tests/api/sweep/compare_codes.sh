#!/usr/bin/env bash
# Usage: compare_codes.sh HIPSHOT SWEEP_CODES
# Passes if stock answers the sweep's calls as hipshot does, but for the deliberate differences.
set -euo pipefail

gpus=--emulate=gpus=2,skip-shaders
calls=$("$1" run $gpus -- "$2" record)
differences=$("$1" run --stock $gpus -- "$2" replay <<<"$calls")
! grep -Evxf <(grep -v '^#' "$(dirname "$0")/deliberate_differences.txt") <<<"$differences"
