#!/usr/bin/env bash
# Usage: stubs_are_documented.sh LIBRARY PAGE
# The library's stubs, which are its weak exports, must be the calls in the page's table of those
# that are not supported, less the rows of calls that check their arguments first. That also catches
# a definition whose parameters are those of the other ABI.
set -euo pipefail
export LC_ALL=C

symbols=$(nm --dynamic --defined-only "$1" | sed 's/@.*//' | sort -k3)
listed=$(sed -n '/^## Not supported/,$p' "$2" | grep '^|' | grep -v 'after a check' |
  tr -cs '[:alnum:]_' '\n' | sort -u)
diff --label documented --label stubs --unified=0 \
  <(comm -12 <(echo "$listed") <(awk '{ print $3 }' <<<"$symbols")) \
  <(awk '$2 == "W" { print $3 }' <<<"$symbols")
