cmake_minimum_required(VERSION 3.16)
project(hoiedge_tests LANGUAGES CXX)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Werror)

add_subdirectory(../../examples/cpp example)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE hoiedge::hoiedge hoiedge::python)

# The example once more, as a plug-in of a program that knows nothing of Python.
add_library(plugin MODULE ../../examples/cpp/main.cpp)
target_link_libraries(plugin PRIVATE hoiedge::hoiedge)
add_executable(loader loader.cpp)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})
