#!/usr/bin/env bash
# Usage: unsupported.sh check|update LIBRARY PAGE
# The page ends with a table of the calls that are not supported, which are the library's weak
# exports: the stubs that no definition has replaced.
set -euo pipefail
export LC_ALL=C

mode=$1 library=$2 page=$3
heading='| Family | Calls |'

table() {
  printf '%s\n|---|---|\n' "$heading"
  nm --dynamic --defined-only "$library" | awk '
    function family(name) {
      if (name ~ /Graphics|External|^hipGL/) return "Graphics and external resources"
      if (name ~ /Graph|Capture|UserObject/) return "Graphs"
      if (name ~ /Tex|Surface|Mipmap/) return "Textures and surfaces"
      if (name ~ /Ipc/) return "Sharing between processes"
      if (name ~ /Pool|(Malloc|Free)Async/) return "Stream-ordered memory"
      if (name ~ /Profiler|Tracer|ApiName|CmdName/) return "Profiling"
      if (name ~ /^hipLink/) return "Run-time linking"
      if (name ~ /Mem|Array|Malloc/) return "Memory"
      return "Other"
    }
    $2 == "W" {
      sub(/@.*/, "", $3)
      calls[family($3)] = calls[family($3)] " `" $3 "`"
    }
    END { for (name in calls) print "| " name " |" calls[name] " |" }' | sort
}

current=$(sed "/^$heading\$/,\$d" "$page" && table)
if [[ $mode == update ]]; then
  echo "$current" >"$page"
elif ! diff --unified=0 "$page" <(echo "$current"); then
  echo "$page is out of date: run ./dev build api-page"
  exit 1
fi
