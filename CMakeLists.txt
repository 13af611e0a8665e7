cmake_minimum_required(VERSION 3.28)
project(Widen VERSION 0.1.0 LANGUAGES C CXX)

option(WIDEN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WIDEN_PYTHON "Build the Python package, which needs nanobind and NumPy" OFF)
option(WIDEN_WERROR "Treat warnings as errors" OFF)
set(WIDEN_CATALOGUE_GPUS "" CACHE STRING "GPU targets to add to libwiden.a: cuda, vulkan or cuda,vulkan")
set(WIDEN_CATALOGUE_FILTER "" CACHE STRING "Put only the specs that match this regex in libwiden.a")
# The build and the tests leave the user's own cache alone.
set(WIDEN_BUILD_CACHE ${PROJECT_BINARY_DIR}/cache)

# Inside another project, only what that project uses is built, and its flags change no result.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(WIDEN_EMBEDDED ON)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  add_compile_options(-fno-fast-math)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The reference and the tests spell out each rounding, so the compiler must fuse nothing.
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${WIDEN_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/add_kernel.cmake)
widen_target_family(WIDEN_FAMILY)

find_package(Threads REQUIRED)

add_subdirectory(runtime)
if(NOT CMAKE_CROSSCOMPILING)
  include(cmake/halide.cmake)
  add_subdirectory(generators)
endif()
include(cmake/catalogue.cmake)
add_subdirectory(apps)
if(NOT WIDEN_EMBEDDED AND NOT CMAKE_CROSSCOMPILING)
  include(cmake/install.cmake)
endif()

if(WIDEN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
