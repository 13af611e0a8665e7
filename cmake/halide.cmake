# Finds Halide. A project that fetches Widen and has no Halide gets the wheel, in its build folder.
if(SKBUILD)
  # pip has installed the wheel for this build, in a folder that CMake would not search.
  execute_process(COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('halide').submodule_search_locations[0], end='')"
    OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB Halide_DIR ${folder}/lib*/cmake/Halide)
  set(HalideHelpers_DIR ${Halide_DIR}Helpers)
endif()
find_package(Halide 21.0.0 QUIET)
if(NOT Halide_FOUND AND WIDEN_EMBEDDED)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/requirements-build.txt wheel REGEX "^halide")
  set(environment ${PROJECT_BINARY_DIR}/halide)
  message(STATUS "Fetching the wheel ${wheel}; to use your own, set Halide_DIR and HalideHelpers_DIR")
  execute_process(COMMAND ${Python3_EXECUTABLE} -m venv ${environment} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${environment}/bin/python -m pip install --quiet --no-deps
    --disable-pip-version-check --only-binary :all: ${wheel} COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB folder ${environment}/lib/python3*/site-packages/halide/lib*/cmake/Halide)
  set(Halide_DIR ${folder} CACHE PATH "" FORCE)
  set(HalideHelpers_DIR ${folder}Helpers CACHE PATH "" FORCE)
endif()
find_package(Halide 21.0.0 REQUIRED)
