# A project of its own that uses upsweep, either installed or as a subdirectory:
#
#   cmake -S examples/cpp -B build/examples -DCMAKE_PREFIX_PATH=<where upsweep is installed>
#   cmake -S examples/cpp -B build/examples -DUPSWEEP_CHECKOUT=<upsweep's source tree>
cmake_minimum_required(VERSION 3.25)
project(upsweep_examples LANGUAGES CXX)

if(UPSWEEP_CHECKOUT)
  add_subdirectory(${UPSWEEP_CHECKOUT} upsweep)
else()
  find_package(upsweep 0.1 REQUIRED)
endif()

enable_testing()

# The host compiler is all that this one needs, whichever back ends upsweep has.
add_executable(on_cpu on_cpu.cpp)
target_link_libraries(on_cpu PRIVATE upsweep::upsweep)
add_test(NAME on_cpu COMMAND on_cpu)
set_tests_properties(on_cpu PROPERTIES PASS_REGULAR_EXPRESSION
  "^offsets: 0 3 3 6\nbalances: 1 3 6 4 9 15\ntotals: 6 0 15\ncolumns: 5 7 9\n$")

if(UPSWEEP_CUDA)
  enable_language(CUDA)
  add_executable(on_gpu on_gpu.cu)
  set_target_properties(on_gpu PROPERTIES CUDA_ARCHITECTURES 80)
  target_link_libraries(on_gpu PRIVATE upsweep::upsweep)
  add_test(NAME on_gpu COMMAND on_gpu)
  set_tests_properties(on_gpu PROPERTIES
    PASS_REGULAR_EXPRESSION "^last: 33554432, total: 33554432\n$"
    SKIP_REGULAR_EXPRESSION "no GPU")
endif()
