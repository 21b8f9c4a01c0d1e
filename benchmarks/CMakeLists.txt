# libstdc++ runs its parallel algorithms on oneTBB (Debian's libtbb-dev).
find_package(TBB QUIET)
if(TBB_FOUND)
  add_executable(upsweep_cpu_peers cpu_peers.cpp)
  target_link_libraries(upsweep_cpu_peers PRIVATE upsweep::upsweep TBB::tbb)
else()
  message(STATUS "upsweep: oneTBB was not found, so upsweep_cpu_peers is not built")
endif()

if(UPSWEEP_CUDA)
  add_executable(upsweep_cuda_peers cuda_peers.cu)
  target_link_libraries(upsweep_cuda_peers PRIVATE upsweep::upsweep)
endif()
