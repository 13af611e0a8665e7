# Builds libwiden.a from runtime/catalogue.txt: one object for each spec, and one table of them all.
set(WIDEN_CATALOGUE_FILE ${PROJECT_SOURCE_DIR}/runtime/catalogue.txt CACHE FILEPATH
  "The specs in libwiden.a, one on each line")
set(catalogue_file ${WIDEN_CATALOGUE_FILE})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalogue_file})
file(STRINGS ${catalogue_file} WIDEN_CATALOGUE REGEX "^[a-z]")
if(WIDEN_CATALOGUE_FILTER)
  list(FILTER WIDEN_CATALOGUE INCLUDE REGEX "${WIDEN_CATALOGUE_FILTER}")
endif()
if(NOT WIDEN_CATALOGUE)
  message(FATAL_ERROR "WIDEN_CATALOGUE_FILTER matches no line of ${catalogue_file}")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/host_tools.cmake)

string(JOIN , catalogue_targets ${WIDEN_CPU_TARGETS} ${WIDEN_CATALOGUE_GPUS})

# Generates an object for each spec in `folder`, and lists them in catalogue_objects. A pipeline
# that specs share is in the first one's object.
function(widen_add_catalogue_objects folder)
  set(objects "")
  foreach(spec IN LISTS WIDEN_CATALOGUE)
    string(MAKE_C_IDENTIFIER ${spec} stem)
    string(REGEX MATCH "^[a-z]*" kind ${spec})
    list(APPEND specs_of_${kind} ${spec})
    add_custom_command(OUTPUT ${folder}/${stem}.o
      COMMAND widen_catalogue_tool object ${folder}/${stem}.o ${catalogue_targets} --tuning= ${specs_of_${kind}}
      DEPENDS widen_catalogue_tool COMMENT "Generating ${spec}" VERBATIM)
    list(APPEND objects ${folder}/${stem}.o)
  endforeach()
  if(WIDEN_TUNING)
    add_custom_command(OUTPUT ${folder}/tuned.o
      COMMAND widen_catalogue_tool tuned ${folder}/tuned.o ${catalogue_targets} --tuning=${WIDEN_TUNING} ${WIDEN_CATALOGUE}
      DEPENDS widen_catalogue_tool ${WIDEN_TUNING} COMMENT "Generating the tuned kernels" VERBATIM)
    list(APPEND objects ${folder}/tuned.o)
  endif()
  set(catalogue_objects ${objects} PARENT_SCOPE)
endfunction()
widen_add_catalogue_objects(${PROJECT_BINARY_DIR}/catalogue)

# Generates the source of widen::kCatalogue for the specs that follow `table`.
function(widen_add_catalogue_table table)
  add_custom_command(OUTPUT ${table}
    COMMAND widen_catalogue_tool table ${table} ${catalogue_targets} --tuning=${WIDEN_TUNING} ${ARGN}
    DEPENDS widen_catalogue_tool ${catalogue_file} ${WIDEN_TUNING}
    COMMENT "Generating a table of kernels" VERBATIM)
endfunction()

set(catalogue_table ${PROJECT_BINARY_DIR}/catalogue/table.cpp)
widen_add_catalogue_table(${catalogue_table} ${WIDEN_CATALOGUE})

add_library(widen_api_objects OBJECT ${PROJECT_SOURCE_DIR}/runtime/ops/catalogue_api.cpp ${catalogue_table})
target_compile_options(widen_api_objects PRIVATE ${WIDEN_RUNTIME_OPTIONS})
add_library(widen STATIC ${catalogue_objects} $<TARGET_OBJECTS:widen_api_objects>
  $<TARGET_OBJECTS:widen_table_objects> $<TARGET_OBJECTS:widen_runtime_objects>)
target_include_directories(widen PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(widen PUBLIC pthread m ${CMAKE_DL_LIBS})
add_library(Widen::widen ALIAS widen)

if(CMAKE_CROSSCOMPILING)
  return()
endif()
add_library(widen_shared SHARED $<TARGET_OBJECTS:widen_api_objects>)
target_include_directories(widen_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(widen_shared PRIVATE widen)
set(exports ${PROJECT_SOURCE_DIR}/runtime/exports.map)
target_link_options(widen_shared PRIVATE -Wl,--as-needed,--gc-sections,--undefined=widen_context_create
  -Xlinker --version-script=${exports})
# Beside libwiden.a, it would be what -lwiden finds.
set_target_properties(widen_shared PROPERTIES OUTPUT_NAME widen EXPORT_NAME shared LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/widen)
add_library(Widen::shared ALIAS widen_shared)
