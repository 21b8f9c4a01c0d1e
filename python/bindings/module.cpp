// upsweep._core. python/upsweep/_core.pyi describes its functions.
#include <vector>

#include "eager.hpp"
#include "rehearsal.hpp"
#include "xla.hpp"

namespace upsweep::python {
namespace {

/// The libraries met so far. They are never destroyed: they hold Python objects, and the
/// interpreter ends before static destructors run.
std::vector<const Library*> libraries;

int add_library(std::unique_ptr<Library> library) {
  libraries.push_back(library.release());
  return static_cast<int>(libraries.size()) - 1;
}

nb::object run_if_plain(const nb::tuple& members) {
  const Call call(members);
  for (const Library* library : libraries) {
    if (library->owns(call[Field::x]) || library->owns(call[Field::a])) {
      return run_eagerly(*library, call, Vouched::no);
    }
  }
  return nb::none();
}

nb::object run_vouched(int library, const nb::tuple& members) {
  nb::object result = run_eagerly(*libraries.at(library), Call(members), Vouched::by_adapter);
  if (result.is_none()) throw nb::type_error("an adapter left an argument unconverted");
  return result;
}

nb::tuple describe_build() {
  const Info facts = info();
  return nb::make_tuple(facts.version.c_str(), facts.cpu_instructions.c_str(), facts.cpu_threads,
                        facts.cuda_build.c_str(), facts.gpu.c_str());
}

nb::tuple dtype_names() {
  nb::list names;
  for (int code = 0; code < dtype_count; ++code) {
    const std::string_view name = name_of(static_cast<DType>(code));
    names.append(nb::str(name.data(), name.size()));
  }
  return nb::tuple(names);
}

/// nanobind already turns invalid_argument into ValueError, and out_of_range into IndexError.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const DTypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::register_exception_translator(translate);
  module.attr("VERSION") = UPSWEEP_VERSION;
  module.attr("DTYPE_NAMES") = dtype_names();
  module.def("info", describe_build);

  module.def("add_numpy", [](nb::handle adapter) { return add_library(make_numpy(adapter)); });
  module.def("add_torch", [](nb::handle adapter) { return add_library(make_torch(adapter)); });
  module.def("add_cupy", [](nb::handle adapter) { return add_library(make_cupy(adapter)); });
  module.def("run_if_plain", run_if_plain);
  module.def("run", run_vouched);

  module.def("rehearse",
             [](const nb::tuple& members) { return static_cast<int>(rehearse(Call(members))); });
  module.def("sum_dtype", [](int library, int input, bool on_gpu) {
    return static_cast<int>(libraries.at(library)->sum_dtype(static_cast<DType>(input), on_gpu));
  });
  module.def("prefer_huge_pages", [](std::uintptr_t address, std::size_t bytes) {
    prefer_huge_pages(reinterpret_cast<void*>(address), bytes);
  });
  module.def("xla_cpu_handler", [] { return nb::capsule(xla_cpu_handler()); });
  module.def("xla_gpu_handler", [] { return nb::capsule(xla_gpu_handler()); });
}

}  // namespace upsweep::python
