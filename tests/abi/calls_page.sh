#!/usr/bin/env bash
# Usage: calls_page.sh check|update DOCS_FOLDER LIST
# Makes docs/calls.md from the list of exports and from the calls that docs/api.md says are refused.
# Each line of the list has a symbol, its first release and perhaps its last.
set -euo pipefail
export LC_ALL=C

mode=$1 page=$2/calls.md reasons=$2/api.md list=$3

current() {
  cat <<'TEXT'
# Each call's status

`./dev build calls-page` makes this table from the list of exports. [The API](api.md#not-supported)
says why a call is refused. "Since" is the first release of HIP that is known to have the call, where
6.4 also stands for all before it. `libamdhip64.so.6` has the calls of 6.4.

| Call | Since | Status |
|---|---|---|
TEXT
  c++filt --no-params <"$list" | sort |
    awk -v refused="$(sed -n '/^## Not supported/,$p' "$reasons" | grep '^|')" '{
      status = $1 ~ /^hip(rtc|Link)/ ? "Passed to libhiprtc" : "Implemented"
      if (index(refused, "`" $1 "`")) status = "Refused"
      print "| `" $1 "` | " $2 (NF > 2 ? " only" : "") " | " status " |"
    }'
}

if [[ $mode == update ]]; then
  current >"$page"
elif ! diff --unified=0 "$page" <(current); then
  echo "$page is out of date: run ./dev build calls-page"
  exit 1
fi
