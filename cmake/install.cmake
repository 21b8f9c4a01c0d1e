# `cmake --install`: the library, its headers and what find_package(upsweep) reads.
include(CMakePackageConfigHelpers)

set(component COMPONENT upsweep_development)
if(SKBUILD OR NOT PROJECT_IS_TOP_LEVEL)
  # A wheel, or a project that has added this one, gets these only by naming the component.
  list(APPEND component EXCLUDE_FROM_ALL)
endif()
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/upsweep)

configure_package_config_file(cmake/upsweepConfig.cmake.in upsweepConfig.cmake
  INSTALL_DESTINATION ${package_directory})
write_basic_package_version_file(upsweepConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS upsweep EXPORT upsweepTargets ARCHIVE ${component})
install(DIRECTORY include/upsweep TYPE INCLUDE ${component})
install(EXPORT upsweepTargets NAMESPACE upsweep:: DESTINATION ${package_directory} ${component})
install(FILES
  ${PROJECT_BINARY_DIR}/upsweepConfig.cmake
  ${PROJECT_BINARY_DIR}/upsweepConfigVersion.cmake
  DESTINATION ${package_directory} ${component})
