find_package(nlohmann_json 3.10 REQUIRED)

# Text files, which is all that `widen gen` reads.
add_library(widen_text_files STATIC file_io.cpp)
target_link_libraries(widen_text_files PUBLIC widen_system)
target_compile_options(widen_text_files PRIVATE -O1)

# Tensors too. Link widen_runtime or widen beside it.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources file_io.cpp)
add_library(widen_files STATIC ${sources})
target_link_libraries(widen_files PUBLIC widen_text_files PRIVATE nlohmann_json::nlohmann_json zip)
target_compile_options(widen_files PRIVATE -O1)
