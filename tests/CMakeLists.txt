find_package(GTest REQUIRED)
include(GoogleTest)
include(functions.cmake)

# Native tests leave packed weights here, and the emulated ones repack them.
set(weights_folder ${CMAKE_CURRENT_BINARY_DIR}/weights)

# Tests spend their time in the code under test, so optimizing them would only slow the build.
add_compile_options(-O0)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
