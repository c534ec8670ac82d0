#!/usr/bin/env bash
# Usage: same_as_stock.sh HIPSHOT RUN_ARGUMENTS...
# Passes if a program succeeds on both runtimes and prints the same.
set -euo pipefail

hipshot=$1
shift
on_stock=$("$hipshot" run --stock "$@")
on_hipshot=$("$hipshot" run "$@")
diff --label stock --label hipshot --unified=0 <(echo "$on_stock") <(echo "$on_hipshot")
