# One executable for both back ends. Tests are named Suite.Test/Gpu and Suite.Test/Cpu_<instructions>.
find_package(GTest REQUIRED)

add_executable(upsweep_tests
  add_test.cpp
  arguments_test.cpp
  cases_test.cpp
  cpu_test.cpp
  huge_test.cpp
  layout_test.cpp
  linear_scan_test.cpp
  reproducibility_test.cpp
  segments_test.cpp
  sums_test.cpp
  sweep_test.cpp
  support/array.cpp
  support/backend.cpp
  support/checked.cpp
  support/oracle.cpp
  support/random.cpp)
target_include_directories(upsweep_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(upsweep_tests PRIVATE upsweep::upsweep GTest::gtest_main OpenMP::OpenMP_CXX)

if(UPSWEEP_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(upsweep_tests PRIVATE stream_test.cpp support/device_cuda.cpp)
  target_link_libraries(upsweep_tests PRIVATE CUDA::cudart_static)
else()
  target_sources(upsweep_tests PRIVATE support/device_absent.cpp)
endif()

add_test(NAME upsweep_tests COMMAND upsweep_tests --gtest_filter=-*Huge*)
add_test(NAME upsweep_huge_tests COMMAND upsweep_tests --gtest_filter=*Huge*)
