# These are built for their tests, or on request. The second is a project of its own.
set(EMBED_TARGETS TARGETS ${WIDEN_CPU_TARGETS})
if(WIDEN_TESTS)
  add_subdirectory(llm)
  add_subdirectory(embed)
elseif(NOT WIDEN_EMBEDDED)
  add_subdirectory(llm EXCLUDE_FROM_ALL)
  add_subdirectory(embed EXCLUDE_FROM_ALL)
endif()
