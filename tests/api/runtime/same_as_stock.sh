#!/usr/bin/env bash
# Usage: same_as_stock.sh HIPSHOT RUN_ARGUMENTS...
# Passes if a program succeeds on both runtimes and prints the same, but for the lines that
# deliberate_differences.txt lists.
set -euo pipefail

hipshot=$1
shift
printed() {
  "$hipshot" run "$@" | grep -Evxf <(grep -v '^#' "$(dirname "$0")/deliberate_differences.txt")
}
on_stock=$(printed --stock "$@")
on_hipshot=$(printed "$@")
diff --label stock --label hipshot --unified=0 <(echo "$on_stock") <(echo "$on_hipshot")
