# The CPU family that the current project builds for: x86 or arm.
function(widen_target_family variable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(${variable} arm PARENT_SCOPE)
  else()
    set(${variable} x86 PARENT_SCOPE)
  endif()
endfunction()

# widen_add_kernel(name [SPEC spec...] [KERNELS "function: spec"...] [TARGETS target...] [TUNING file] [BARE])
#
# Defines the library `name`, which `widen gen` writes at build time, with its header name.h.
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
  if(arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING)
    list(APPEND options --tuning ${arg_TUNING})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/widen_kernels/${name})
  set(archive ${folder}/lib${name}.a)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${archive} ${folder}/${name}.h
    COMMAND Widen::gen gen ${options} --target ${targets} --name ${name} -o ${folder}
    DEPENDS Widen::gen ${arg_TUNING} COMMENT "Generating lib${name}.a" VERBATIM)
  add_custom_target(${name}_generate DEPENDS ${archive} ${folder}/${name}.h)

  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${archive}
    INTERFACE_INCLUDE_DIRECTORIES ${folder} INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  add_dependencies(${name} ${name}_generate)
endfunction()
