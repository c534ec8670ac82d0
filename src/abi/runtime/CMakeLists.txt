target_sources(amdhip64 PRIVATE
  attributes.cpp
  context.cpp
  devices.cpp
  errors.cpp
  events.cpp
  half.cpp
  library.cpp
  properties.cpp
  streams.cpp
)
target_link_libraries(amdhip64 PRIVATE ${CMAKE_DL_LIBS})
if(HIPSHOT_ABI EQUAL 6)
  target_sources(amdhip64 PRIVATE hiprtc.cpp)
endif()
