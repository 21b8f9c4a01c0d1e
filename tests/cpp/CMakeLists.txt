# One executable for both back ends. Tests are named Suite.Test/Gpu and Suite.Test/Cpu_<instructions>.
find_package(GTest REQUIRED)

add_library(upsweep_test_support OBJECT
  support/array.cpp
  support/backend.cpp
  support/checked.cpp
  support/oracle.cpp
  support/random.cpp)
target_include_directories(upsweep_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(upsweep_test_support PUBLIC upsweep::upsweep GTest::gtest OpenMP::OpenMP_CXX)

add_executable(upsweep_tests
  add_test.cpp
  arguments_test.cpp
  cases_test.cpp
  cpu_test.cpp
  huge_test.cpp
  layout_test.cpp
  linear_scan_test.cpp
  plan_test.cpp
  reproducibility_test.cpp
  segments_test.cpp
  sums_test.cpp
  sweep_test.cpp)
target_link_libraries(upsweep_tests PRIVATE upsweep_test_support GTest::gtest_main)

if(UPSWEEP_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(upsweep_test_support PRIVATE support/device_cuda.cpp)
  target_link_libraries(upsweep_test_support PUBLIC CUDA::cudart_static)
  target_sources(upsweep_tests PRIVATE custom_operator_test.cu stream_test.cpp)

  # It needs the GPU to itself, so scripts/stress runs it and CTest does not.
  add_executable(upsweep_stress
    stress/cases.cpp
    stress/kernels.cu
    stress/kernels_test.cpp
    stress/load_test.cpp
    stress/main.cpp
    stress/repetition.cpp
    stress/resources_test.cpp)
  target_link_libraries(upsweep_stress PRIVATE upsweep_test_support)
else()
  target_sources(upsweep_test_support PRIVATE support/device_absent.cpp)
endif()

add_test(NAME upsweep_tests COMMAND upsweep_tests --gtest_filter=-*Huge*)
add_test(NAME upsweep_huge_tests COMMAND upsweep_tests --gtest_filter=*Huge*)
