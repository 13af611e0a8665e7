find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the code under test, so optimizing them would only slow the build.
add_compile_options(-O0)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
