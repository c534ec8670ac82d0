#!/usr/bin/env bash
# Usage: include_cycles.sh FOLDER
# Fails if the folder's modules, or its folders, include each other in a circle. A module is a header
# with its source. Includes must be written from FOLDER.
set -euo pipefail
cd "$1"

# Prints a pair for each include of a file of the project: the includer and the included.
includes() {
  grep -r --include='*.cpp' --include='*.hpp' --include='*.hip' '^#include "' . |
    sed -E 's|^\./([^:]+):#include "([^"]+)".*|\1 \2|' |
    while read -r from to; do [[ ! -f $to ]] || echo "$from $to"; done
}

pairs=$(includes)
[[ -n $pairs ]]
sed -E 's/\.[a-z]+( |$)/\1/g' <<<"$pairs" | tsort >/dev/null
# Each pair of folders is compared at the first level where they part.
awk '{
  n = split($1, from, "/"); m = split($2, to, "/")
  for (i = 1; i < n && i < m; ++i) {
    if (from[i] != to[i]) { print parent from[i], parent to[i]; break }
    parent = parent from[i] "/"
  }
  parent = ""
}' <<<"$pairs" | tsort >/dev/null
