include(GoogleTest)
include(functions.cmake)

# A build for this machine alone, as in `make test`, takes samples of the long catalogues.
# That also leaves the tests labelled `long` to `make test-all`.
if(NOT WIDEN_NATIVE)
  set(WIDEN_ALL_TESTS ON)
endif()

# Native tests leave packed weights here, and the emulated ones repack them.
set(weights_folder ${CMAKE_CURRENT_BINARY_DIR}/weights)

# Tests spend their time in the code under test, so optimizing them would only slow the build.
add_compile_options(-O0)

if(CMAKE_CROSSCOMPILING)
  # The system's library is for the wrong CPU, but its package brings the sources.
  find_path(WIDEN_GTEST_SOURCES src/gtest-all.cc PATHS /usr/src/googletest/googletest REQUIRED)
  add_library(widen_gtest STATIC ${WIDEN_GTEST_SOURCES}/src/gtest-all.cc)
  target_include_directories(widen_gtest SYSTEM
    PUBLIC ${WIDEN_GTEST_SOURCES}/include PRIVATE ${WIDEN_GTEST_SOURCES})
  add_library(GTest::gtest ALIAS widen_gtest)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
if(CMAKE_CROSSCOMPILING)
  list(FILTER lists INCLUDE REGEX "/(kernels|runtime|support)/CMakeLists.txt$")
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  # GoogleTest's header is then compiled once for the folder.
  set(CMAKE_UNITY_BUILD OFF)
  if(folder MATCHES "/(generator|ggml|kernels|reduce|runtime|support)$")
    set(CMAKE_UNITY_BUILD ON)
  endif()
  add_subdirectory(${folder})
endforeach()
