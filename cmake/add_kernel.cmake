# The CPU family that the current project builds for: x86 or arm.
function(widen_target_family variable)
  set(processor ${CMAKE_SYSTEM_PROCESSOR})
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(processor ${CMAKE_OSX_ARCHITECTURES})
  endif()
  if(processor MATCHES "aarch64|arm64|ARM64" OR CMAKE_SYSTEM_NAME STREQUAL "iOS")
    set(${variable} arm PARENT_SCOPE)
  else()
    set(${variable} x86 PARENT_SCOPE)
  endif()
endfunction()

# The system that it builds for, as `widen gen --os` names it.
function(widen_target_system variable)
  string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
  if(NOT system MATCHES "^(linux|android|darwin|ios|windows)$")
    message(FATAL_ERROR "Widen has no kernels for ${CMAKE_SYSTEM_NAME}; "
                        "it serves Linux, Android, Darwin, iOS and Windows")
  endif()
  if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
    message(FATAL_ERROR "Widen's generator runs only on Linux. Run `widen gen --os` there, "
                        "and add its folder here with add_subdirectory")
  endif()
  string(REPLACE darwin macos system ${system})
  set(${variable} ${system} PARENT_SCOPE)
endfunction()

# widen_add_kernel(name [SPEC spec...] [KERNELS "function: spec"...] [TARGETS target...] [TUNING file] [BARE])
#
# Defines the library `name`, which `widen gen` writes, with its header name.h.
function(widen_add_kernel name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BARE" "TUNING" "SPEC;KERNELS;TARGETS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT (arg_SPEC OR arg_KERNELS))
    message(FATAL_ERROR "widen_add_kernel(${name}) needs SPEC or KERNELS, and a value after each "
                        "keyword, as in: widen_add_kernel(matmul SPEC gemm a=f16 b=f16 TARGETS x86)")
  endif()
  if(arg_SPEC)
    list(JOIN arg_SPEC " " spec)
    list(PREPEND arg_KERNELS "${name}: ${spec}")
  endif()
  if(NOT arg_TARGETS)
    widen_target_family(arg_TARGETS)
  endif()
  list(JOIN arg_TARGETS "," targets)
  list(TRANSFORM arg_KERNELS PREPEND "--kernel=" OUTPUT_VARIABLE options)
  if(arg_BARE)
    list(APPEND options --bare)
  endif()
  if(WIDEN_TUNING AND NOT arg_TUNING)
    set(arg_TUNING ${WIDEN_TUNING})
    list(APPEND options --shared-tuning)
  endif()
  if(arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING)
    list(APPEND options --tuning ${arg_TUNING})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/widen_kernels/${name})
  list(APPEND options --target ${targets} --name ${name} -o ${folder})
  widen_target_system(system)
  if(NOT system STREQUAL "linux")
    # The project's own compiler builds the runtime, so its files must be known now.
    get_target_property(gen Widen::gen LOCATION)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${gen} ${arg_TUNING})
    message(STATUS "Generating ${name} for ${system}")
    execute_process(COMMAND ${gen} gen ${options} --os ${system} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    add_subdirectory(${folder} ${folder}/build)
    return()
  endif()

  set(archive ${folder}/lib${name}.a)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${archive} ${folder}/${name}.h
    COMMAND Widen::gen gen ${options}
    DEPENDS Widen::gen ${arg_TUNING} COMMENT "Generating lib${name}.a" VERBATIM)
  add_custom_target(${name}_generate DEPENDS ${archive} ${folder}/${name}.h)

  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${archive}
    INTERFACE_INCLUDE_DIRECTORIES ${folder} INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  add_dependencies(${name} ${name}_generate)
endfunction()
