// The extension module. Each variant of the core exports it under a name of its own.
#include "bindings/convert.h"

namespace viewfold::bindings {

void bind_rows(py::module_& module);
void bind_kernels(py::module_& module);
void bind_lwdr(py::module_& module);
void bind_rule(py::module_& module);
void bind_graph(py::module_& module);
void bind_concepts(py::module_& module);
void bind_parts(py::module_& module);

}  // namespace viewfold::bindings

PYBIND11_MODULE(_core, module) {
  using namespace viewfold;
  namespace py = pybind11;
  prepare_for_fork();
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError,
                      "The memory ran out during the work. Free some, or use fewer samples, "
                      "features, views or classes.");
    }
  });
  module.def("openmp_threads", &openmp_threads);
  module.def("cap_default_threads", &cap_default_threads);
  module.attr("eigen_version") = EIGEN_VERSION_STRING;
  bindings::bind_rows(module);
  bindings::bind_kernels(module);
  bindings::bind_lwdr(module);
  bindings::bind_rule(module);
  bindings::bind_graph(module);
  bindings::bind_concepts(module);
  bindings::bind_parts(module);
}
