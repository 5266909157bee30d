# cmake -S examples/cpp -B build && cmake --build build && build/hoiedge_example clip.mp4
cmake_minimum_required(VERSION 3.16)
project(hoiedge_example LANGUAGES CXX)

# Unless -Dhoiedge_DIR="$(hoiedge --cmake-dir)" is given, ask the hoiedge on the PATH, or the one
# that `make` installed in this checkout.
find_package(hoiedge CONFIG QUIET)
if(NOT hoiedge_FOUND)
  find_program(HOIEDGE_COMMAND hoiedge PATHS "${CMAKE_CURRENT_SOURCE_DIR}/../../.venv/bin")
  execute_process(COMMAND "${HOIEDGE_COMMAND}" --cmake-dir
                  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "`hoiedge --cmake-dir` failed; activate the environment that has hoiedge")
  endif()
  find_package(hoiedge CONFIG REQUIRED PATHS "${folder}")
endif()

add_executable(hoiedge_example main.cpp)
target_link_libraries(hoiedge_example PRIVATE hoiedge::hoiedge)
