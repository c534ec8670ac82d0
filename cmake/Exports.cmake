# The one reader of src/abi/exports.def.

include_guard()

# Usage: hipshot_exports(RESULT FORMAT text [ABI major] [NODES regex] [RETURNS kind])
#
# Sets RESULT to the text, once for each export that matches, in the table's order. In it @node@,
# @added@, @last@ (empty unless it was removed), @returns@ and @symbol@ stand for the table's columns,
# and @index@ counts from 1. Without ABI, the exports of every major version match.
function(hipshot_exports result)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FORMAT;ABI;NODES;RETURNS" "")
  set(table ${PROJECT_SOURCE_DIR}/src/abi/exports.def)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  if(NOT arg_NODES)
    set(arg_NODES "[^# ][^ ]*")
  endif()
  file(STRINGS ${table} rows REGEX "^(${arg_NODES}) ")
  set(text "")
  set(index 0)
  foreach(row IN LISTS rows)
    if(NOT row MATCHES "^([^ ]+) +(([0-9]+)\\.[0-9]+)-?([0-9.]*) +([a-z]+) +([A-Za-z0-9_]+)$")
      message(FATAL_ERROR "${table} has a malformed row: ${row}")
    endif()
    set(node ${CMAKE_MATCH_1})
    set(added ${CMAKE_MATCH_2})
    set(last "${CMAKE_MATCH_4}")
    set(returns ${CMAKE_MATCH_5})
    set(symbol ${CMAKE_MATCH_6})
    if(arg_ABI AND (CMAKE_MATCH_3 GREATER arg_ABI OR (last AND last VERSION_LESS arg_ABI)))
      continue()
    endif()
    if(NOT arg_RETURNS OR returns STREQUAL arg_RETURNS)
      math(EXPR index "${index} + 1")
      string(CONFIGURE "${arg_FORMAT}" entry @ONLY)
      string(APPEND text "${entry}")
    endif()
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()
