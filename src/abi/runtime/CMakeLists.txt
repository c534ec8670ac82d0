target_sources(amdhip64 PRIVATE
  version.cpp
)
