# Defines widen_catalogue_tool, which runs the generators on the machine that builds. In a cross
# build, it also defines Widen::gen.
if(NOT CMAKE_CROSSCOMPILING)
  add_executable(widen_catalogue_tool ${PROJECT_SOURCE_DIR}/apps/catalogue/main.cpp)
  target_link_libraries(widen_catalogue_tool PRIVATE widen_tune widen_generators widen_harness widen_runtime)
  target_compile_options(widen_catalogue_tool PRIVATE -O0)
  set_target_properties(widen_catalogue_tool PROPERTIES
    OUTPUT_NAME widen-catalogue RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/catalogue)
  return()
endif()

set(WIDEN_CATALOGUE_TOOL "" CACHE FILEPATH "widen-catalogue of a native build; if empty, one is built")
set(tool ${WIDEN_CATALOGUE_TOOL})
cmake_path(REPLACE_FILENAME tool ../bin/widen-gen OUTPUT_VARIABLE gen)
add_executable(Widen::gen IMPORTED GLOBAL)
if(NOT tool)
  include(ExternalProject)
  set(tool ${PROJECT_BINARY_DIR}/host/catalogue/widen-catalogue)
  set(gen ${PROJECT_BINARY_DIR}/host/bin/widen-gen)
  ExternalProject_Add(widen_host
    SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${PROJECT_BINARY_DIR}/host
    CMAKE_ARGS -DWIDEN_TESTS=OFF -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
               -DHalide_DIR=${Halide_DIR} -DHalideHelpers_DIR=${HalideHelpers_DIR}
               -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR> -DWIDEN_EMBEDDED=${WIDEN_EMBEDDED}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target widen_catalogue_tool widen_gen
    BUILD_BYPRODUCTS ${tool} ${gen} BUILD_ALWAYS ON INSTALL_COMMAND "")
  add_dependencies(Widen::gen widen_host)
endif()
set_target_properties(Widen::gen PROPERTIES IMPORTED_LOCATION ${gen})
add_executable(widen_catalogue_tool IMPORTED GLOBAL)
set_target_properties(widen_catalogue_tool PROPERTIES IMPORTED_LOCATION ${tool})
