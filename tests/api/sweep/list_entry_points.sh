#!/usr/bin/env bash
# Usage: list_entry_points.sh OUTPUT SYMBOLS CLANG [ARGS]
# Writes a line for each export: DECLARED(name, result, (parameters)) if the C file among ARGS has
# its prototype, and UNDECLARED(name) if not.
set -euo pipefail

output=$1 symbols=$2
shift 2
"$1" -x c -w -D__HIP_PLATFORM_AMD__ -fsyntax-only -Xclang -ast-print "${@:2}" |
  sed -En 's/^__attribute__\(\(.*\)\)\) //; s/^([a-z][A-Za-z0-9_ ]*[ *])(\w+)(\([^()]*\));$/\2\t\1\t\3/p' |
  awk -F '\t' '
    NR == FNR { prototypes[$1] = $2 ", " $3; next }
    $1 in prototypes { print "DECLARED(" $1 ", " prototypes[$1] ")"; next }
    { print "UNDECLARED(" $1 ")" }
  ' - "$symbols" >"$output"
