#!/usr/bin/env bash
# Usage: stubs_are_documented.sh LIBRARY PAGE
# The library's stubs must be the calls in the page's table of those that are not supported, less the
# rows of calls that check their arguments first. That also catches a definition whose parameters are
# those of the other ABI.
set -euo pipefail
export LC_ALL=C

exports=$(nm --dynamic --defined-only "$1" | sed 's/@.*//' | awk '{ print $3 }' | sort)
# An export that nothing else defines has its stub's address for a body.
stubs=$(nm --defined-only "$1" | sed -nE 's/^([0-9a-f]+) . hipshot(Stub)?_/\1 /p' | sort | uniq -d |
  awk '{ print $2 }' | sort)
listed=$(sed -n '/^## Not supported/,$p' "$2" | grep '^|' | grep -v 'after a check' |
  tr -cs '[:alnum:]_' '\n' | sort -u)
diff --label documented --label stubs --unified=0 \
  <(comm -12 <(echo "$listed") <(echo "$exports")) <(echo "$stubs")
