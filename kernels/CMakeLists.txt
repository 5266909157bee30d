cmake_minimum_required(VERSION 3.26)
project(hoiedge_kernels LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule NumPy)
python_add_library(kernels MODULE assignment.c boxes.c binding.c USE_SABI 3.10 WITH_SOABI)
target_link_libraries(kernels PRIVATE Python::NumPy)
# One wheel serves NumPy 1.24 and 2, whichever NumPy it was built with.
target_compile_definitions(kernels PRIVATE NPY_TARGET_VERSION=NPY_1_23_API_VERSION)
target_compile_features(kernels PRIVATE c_std_11)
set_target_properties(kernels PROPERTIES C_VISIBILITY_PRESET hidden)
if(NOT MSVC)
  # Nothing reads the floating-point flags, and keeping them exact would forbid vector code.
  target_compile_options(kernels PRIVATE -fno-trapping-math)
endif()
install(TARGETS kernels DESTINATION hoiedge)
