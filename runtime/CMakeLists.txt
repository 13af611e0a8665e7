# `widen gen` compiles the same sources with the same flags, so they are read from one file.
file(STRINGS compile_options.txt WIDEN_RUNTIME_OPTIONS)
set(WIDEN_RUNTIME_OPTIONS ${WIDEN_RUNTIME_OPTIONS} PARENT_SCOPE)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/catalogue_api\\.cpp$")

# The generators need only these, so an edit elsewhere in the runtime regenerates no kernel.
set(table_pattern "/runtime/(system|tables)/[a-z_]*\\.cpp$")
set(table_sources ${sources})
list(FILTER table_sources INCLUDE REGEX ${table_pattern})
list(FILTER sources EXCLUDE REGEX ${table_pattern})
add_library(widen_table_objects OBJECT ${table_sources})
add_library(widen_runtime_objects OBJECT ${sources})
target_compile_options(widen_table_objects PRIVATE ${WIDEN_RUNTIME_OPTIONS})
target_compile_options(widen_runtime_objects PRIVATE ${WIDEN_RUNTIME_OPTIONS})

# The runtime without any kernel.
add_library(widen_runtime STATIC $<TARGET_OBJECTS:widen_table_objects>
                                 $<TARGET_OBJECTS:widen_runtime_objects>)
target_include_directories(widen_runtime PUBLIC include)
target_link_libraries(widen_runtime PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

# `widen gen` looks in ../share/widen, from the folder of its executable. It compiles the sources
# for a family that has no archive there.
set_target_properties(widen_runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/share/widen/${WIDEN_FAMILY})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/widen)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/share/widen/runtime SYMBOLIC)
