target_sources(hipshot_core PRIVATE
  program.cpp
)
