set(specs ${WIDEN_CATALOGUE})
list(FILTER specs INCLUDE REGEX " b=[a-z0-9]* alpha c=[a-z0-9]*$")
list(LENGTH specs count)
if(count LESS 3)
  message(STATUS "No libwiden_blas.so: WIDEN_CATALOGUE_FILTER leaves out lines that end with 'alpha c=TYPE'")
  return()
endif()

# With a table of its own, it takes only these kernels from libwiden.a.
widen_add_catalogue_table(table.cpp ${specs})
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_blas SHARED ${sources} table.cpp)
target_compile_options(widen_blas PRIVATE ${WIDEN_RUNTIME_OPTIONS})
target_link_libraries(widen_blas PRIVATE widen)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(widen_blas PRIVATE
  -Wl,--as-needed,--gc-sections -Xlinker --version-script=${exports})
set_target_properties(widen_blas PROPERTIES LINK_DEPENDS ${exports} EXPORT_NAME blas)
add_library(Widen::blas ALIAS widen_blas)
