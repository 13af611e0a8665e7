# `make wheel` gives the wheel's builder this project, which takes the files of ./build as they are.
cmake_minimum_required(VERSION 3.28)
project(WidenPrebuilt LANGUAGES NONE)
add_custom_target(widen_python)
install(SCRIPT ${WIDEN_BUILD}/cmake_install.cmake COMPONENT python)
