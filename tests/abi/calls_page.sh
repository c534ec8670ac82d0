#!/usr/bin/env bash
# Usage: calls_page.sh check|update ROOT
# Makes docs/calls.md from the list of exports and from the calls that docs/api.md says are refused.
set -euo pipefail
export LC_ALL=C

mode=$1 page=$2/docs/calls.md list=$2/src/abi/exports.def reasons=$2/docs/api.md

current() {
  cat <<'TEXT'
# Each call's status

`./dev build calls-page` makes this table from the list of exports. [The API](api.md#not-supported)
says why a call is refused.

| Call | ROCm | Status |
|---|---|---|
TEXT
  sed -En 's/^EXPORT_?([67]?)\("hip_[^"]*", ([^,]*),.*/\2 \1/p' "$list" | c++filt --no-params | sort |
    awk -v refused="$(sed -n '/^## Not supported/,$p' "$reasons" | grep '^|')" '{
      status = $1 ~ /^hip(rtc|Link)/ ? "Passed to libhiprtc" : "Implemented"
      if (index(refused, "`" $1 "`")) status = "Refused"
      print "| `" $1 "` | " (NF > 1 ? $2 : "6, 7") " | " status " |"
    }'
}

if [[ $mode == update ]]; then
  current >"$page"
elif ! diff --unified=0 "$page" <(current); then
  echo "$page is out of date: run ./dev build calls-page"
  exit 1
fi
