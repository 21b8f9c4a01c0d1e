# The CPU back end.
find_package(OpenMP REQUIRED COMPONENTS CXX)
target_link_libraries(upsweep PRIVATE OpenMP::OpenMP_CXX)
set(cpu_sources
  src/cpu/across.cpp
  src/cpu/axis.cpp
  src/cpu/instruction_sets.cpp
  src/cpu/map.cpp
  src/cpu/plan.cpp
  src/cpu/strided.cpp
  src/cpu/threads.cpp)
target_sources(upsweep PRIVATE ${cpu_sources})
# A fused multiply-add rounds differently, and only some instruction sets have one.
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Builds the kernels for one instruction set, with the compiler options that follow its name.
function(upsweep_add_kernels name)
  add_library(upsweep_${name} OBJECT src/cpu/kernels/kernels.cpp)
  target_include_directories(upsweep_${name} PRIVATE include src)
  target_compile_definitions(upsweep_${name} PRIVATE UPSWEEP_KERNELS=${name}_kernels)
  target_compile_options(upsweep_${name} PRIVATE -ffp-contract=off ${ARGN})
  target_sources(upsweep PRIVATE $<TARGET_OBJECTS:upsweep_${name}>)
endfunction()

upsweep_add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_options -mavx2 -mbmi2 -mf16c)
  upsweep_add_kernels(avx2 ${avx2_options})
  upsweep_add_kernels(avx512 ${avx2_options} -mavx512bw -mavx512dq -mavx512vl)
endif()
