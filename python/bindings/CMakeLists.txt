# The extension, upsweep._core. Of the frameworks it takes headers only, and it links none.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

function(find_python_package name directory)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE location OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${directory} ${location} PARENT_SCOPE)
endfunction()
find_python_package(nanobind nanobind_directory)
find_python_package(numpy numpy_directory)
find_python_package(tvm_ffi dlpack_directory)
find_python_package(jaxlib xla_directory)
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_directory}/cmake NO_DEFAULT_PATH)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  call.cpp cupy.cpp eager.cpp library.cpp memory.cpp module.cpp numpy.cpp rehearsal.cpp
  request.cpp torch.cpp xla.cpp)
target_compile_definitions(_core PRIVATE UPSWEEP_VERSION="${PROJECT_VERSION}")
target_include_directories(_core SYSTEM PRIVATE
  ${numpy_directory}/_core/include ${dlpack_directory}/include ${xla_directory}/include)
target_link_libraries(_core PRIVATE upsweep::upsweep)
# The process may hold other copies of the CUDA runtime: ours must not be mistaken for them.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION upsweep COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION upsweep COMPONENT python)
endif()
