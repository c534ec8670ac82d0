#!/usr/bin/env bash
# Usage: compare_codes.sh HIPSHOT SWEEP_CODES
# Passes if stock answers the sweep's calls as hipshot does, but for the deliberate differences.
set -euo pipefail

gpus=--emulate=gpus=2,skip-shaders
calls=$("$1" run $gpus -- "$2" record)
# Stock records an interprocess event with a kernel, and waits for what that writes.
differences=$("$1" run --stock $gpus,run=__amd_rocclr_streamOps -- "$2" replay <<<"$calls")
! grep -Evxf <(grep -v '^#' "$(dirname "$0")/deliberate_differences.txt") <<<"$differences"
