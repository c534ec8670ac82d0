target_sources(hipshot_core PRIVATE
  staged_copy.cpp
  steps.cpp
  word_poll.cpp
)
