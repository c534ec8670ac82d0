target_sources(amdhip64 PRIVATE
  call_log.cpp
  observed_call.cpp
  parameters.cpp
  roctracer.cpp
  routes.cpp
  tables.cpp
)

# HIP's header for roctracer lists the parameters of each call, in a comment of this form:
#   // hipFree[('void*', 'ptr')]
set(header ${hip_include_dir}/hip/amd_detail/hip_prof_str.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} calls REGEX "^// [A-Za-z0-9_]+\\[.*\\]$")
list(REMOVE_DUPLICATES calls)
set(parameters "")
foreach(call IN LISTS calls)
  string(REGEX MATCH "[A-Za-z0-9_]+" function "${call}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+'\\)" names "${call}")
  foreach(name IN LISTS names)
    string(REPLACE "')" "" name "${name}")
    string(APPEND parameters "PARAMETER(${function}, ${name})\n")
  endforeach()
endforeach()
if(NOT parameters)
  message(FATAL_ERROR "${header} does not list the parameters of HIP's calls")
endif()
file(CONFIGURE OUTPUT ${generated}/parameters.inc CONTENT "${parameters}")
