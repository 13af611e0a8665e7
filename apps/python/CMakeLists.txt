if(NOT WIDEN_PYTHON)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# With this folder's parent on its path, Python imports the package from the build.
set(package ${PROJECT_BINARY_DIR}/python/widen)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/widen widen/*.* widen/torch)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/widen/${file} ${package}/${file} SYMBOLIC)
endforeach()

foreach(module core tools)
  set(target widen_python_${module})
  nanobind_add_module(${target} NB_DOMAIN widen NB_SUPPRESS_WARNINGS NOMINSIZE ${module}.cpp arguments.cpp)
  target_link_libraries(${target} PRIVATE Python::NumPy)
  target_compile_definitions(${target} PRIVATE
    NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION WIDEN_VERSION="${PROJECT_VERSION}")
  # Each has a runtime of its own, whose symbols must not meet.
  target_link_options(${target} PRIVATE -Wl,--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _${module} LIBRARY_OUTPUT_DIRECTORY ${package})
endforeach()
target_sources(widen_python_core PRIVATE elementary.cpp shortcuts.cpp)
target_link_libraries(widen_python_core PRIVATE widen widen_rotary)
target_link_libraries(widen_python_tools PRIVATE widen_exact widen_generators)
target_compile_options(widen_python_tools PRIVATE -O0)
add_custom_target(widen_python DEPENDS widen_python_core widen_python_tools widen_cli)

# The wheel. Halide's own lies beside it, and has lib or lib64.
set(component COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(widen_python_tools PROPERTIES
  INSTALL_RPATH "$ORIGIN/../halide/lib64;$ORIGIN/../halide/lib")
install(TARGETS widen_python_core widen_python_tools DESTINATION widen ${component})
install(DIRECTORY widen DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS $<TARGET_FILE:widen_cli> DESTINATION widen/bin ${component})
install(CODE [[file(RPATH_SET FILE "${CMAKE_INSTALL_PREFIX}/widen/bin/widen"
  NEW_RPATH "$ORIGIN/../../halide/lib64:$ORIGIN/../../halide/lib")]] ${component})
install(FILES $<TARGET_FILE:widen_runtime> DESTINATION widen/share/widen/${WIDEN_FAMILY} ${component})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DESTINATION widen/share/widen ${component}
  PATTERN CMakeLists.txt EXCLUDE)
