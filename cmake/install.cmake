# The installed files find each other by relative paths, so the folders under the prefix are fixed.
set(tools widen_cli widen_gen widen_generator)
set_target_properties(${tools} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/widen")
install(TARGETS ${tools} EXPORT WidenTools DESTINATION bin)
install(IMPORTED_RUNTIME_ARTIFACTS Halide::Halide DESTINATION lib/widen)
install(IMPORTED_RUNTIME_ARTIFACTS Halide::Adams2019 Halide::Li2018 Halide::Mullapudi2016
  DESTINATION lib/widen)
install(TARGETS widen_runtime DESTINATION share/widen/${WIDEN_FAMILY})
install(DIRECTORY runtime DESTINATION share/widen PATTERN CMakeLists.txt EXCLUDE)

install(TARGETS widen EXPORT WidenLibraries DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS widen_shared EXPORT WidenLibraries DESTINATION lib/widen INCLUDES DESTINATION include)
if(TARGET widen_blas)
  install(TARGETS widen_blas EXPORT WidenLibraries DESTINATION lib)
endif()
install(DIRECTORY runtime/include/ DESTINATION include)

include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/WidenConfig.cmake.in ${package}/WidenConfig.cmake @ONLY)
configure_file(cmake/widen.pc.in ${package}/widen.pc @ONLY)
# What is released keeps working, so any later release will do.
write_basic_package_version_file(${package}/WidenConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${package}/WidenConfig.cmake ${package}/WidenConfigVersion.cmake cmake/add_kernel.cmake
  DESTINATION lib/cmake/Widen)
install(EXPORT WidenTools NAMESPACE Widen:: DESTINATION lib/cmake/Widen)
install(EXPORT WidenLibraries NAMESPACE Widen:: DESTINATION lib/cmake/Widen)
install(FILES ${package}/widen.pc DESTINATION lib/pkgconfig)

install(FILES LICENSE NOTICE DESTINATION share/doc/widen)
install(DIRECTORY docs/ DESTINATION share/doc/widen)
install(DIRECTORY apps/examples/embed DESTINATION share/doc/widen/examples PATTERN __pycache__ EXCLUDE)
install(FILES apps/examples/hello.c DESTINATION share/doc/widen/examples)
install(FILES ${Halide_DIR}/../../../share/doc/Halide/LICENSE.txt
  DESTINATION share/doc/widen RENAME LICENSE.halide OPTIONAL)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME widen-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
