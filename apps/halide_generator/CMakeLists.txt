# The Generator classes behind Halide's own command line, for -g and add_halide_library.
add_executable(widen_generator $<TARGET_OBJECTS:widen_table_objects>)
target_link_libraries(widen_generator PRIVATE widen_compiler Halide::Generator)
set_target_properties(widen_generator PROPERTIES OUTPUT_NAME widen-generator EXPORT_NAME generator)
add_executable(Widen::generator ALIAS widen_generator)
