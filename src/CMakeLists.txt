# Everything below the entry points. The unit tests link it too.
add_library(hipshot_core STATIC)
target_include_directories(hipshot_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hipshot_core PUBLIC
  hip_headers hsa-runtime64::hsa-runtime64 fmt::fmt Threads::Threads)
set_target_properties(hipshot_core PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ${HIPSHOT_UNITY})

# Lowest layer first: a folder includes only those before it.
foreach(layer base aql device pm4 memory code work trace channel host publication pool stream graph abi)
  add_subdirectory(${layer})
endforeach()
