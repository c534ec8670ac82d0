#!/usr/bin/env bash
# Usage: stubs_are_documented.sh LIBRARY PAGE...
# Each stub that no definition has replaced must be under "Not supported" on one of the pages. That
# catches a definition whose parameters are those of the other ABI.
set -euo pipefail
export LC_ALL=C

stubs=$(nm --dynamic --defined-only "$1" | awk '$2 == "W" { sub(/@.*/, "", $3); print $3 }' | sort)
documented=$(sed -sn '/^## Not supported/,$p' "${@:2}" | tr -cs '[:alnum:]_' '\n' | sort -u)
missing=$(comm -23 <(echo "$stubs") <(echo "$documented"))
if [[ -n $missing ]]; then
  printf 'These are stubs, but no page says so:\n%s\n' "$missing"
  exit 1
fi
