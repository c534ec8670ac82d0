#!/usr/bin/env bash
# Usage: check_exports.sh LIBRARY ABI LIST [STOCK]
# The library must export what the list says and no more, and all that stock does, at its versions.
# Each line of the list has a symbol and its version node.
set -euo pipefail
export LC_ALL=C

exports_of() { nm --dynamic --defined-only "$1" | grep -o '[^ ]*@@.*' | sort; }

ours=$(nm --dynamic --defined-only "$1" | awk '$2 != "A" { print $3 }' | sort)
listed=$(sed 's/ /@@/' "$3" | sort)
diff --label listed --label exported --unified=0 <(echo "$listed") <(echo "$ours")

stocks=
(($# < 4)) || stocks=$(exports_of "$4")
missing=$(comm -23 <(echo "$stocks") <(echo "$ours"))
if [[ -n $missing ]]; then
  printf 'Stock exports these too:\n%s\n' "$missing"
  exit 1
fi

dynamic=$(readelf --dynamic "$1")
grep -F "Library soname: [libamdhip64.so.$2]" <<<"$dynamic"
grep NODELETE <<<"$dynamic"
