# demo.sh builds the demo as a user would. This target only gives editors and linters its flags.
add_library(widen_demo_flags OBJECT EXCLUDE_FROM_ALL demo.c)
target_include_directories(widen_demo_flags SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/lint)
