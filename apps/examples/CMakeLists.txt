if(NOT WIDEN_EMBEDDED)
  add_subdirectory(llm)
endif()

# This one is a project of its own. Here it is built for its test, or on request.
if(WIDEN_TESTS)
  add_subdirectory(embed)
elseif(NOT WIDEN_EMBEDDED)
  add_subdirectory(embed EXCLUDE_FROM_ALL)
endif()
