// Tells which variants of the core this CPU can run. It is built for the baseline alone.
// One function does not need pybind11, which takes seconds to compile.
#include <Python.h>

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#endif

namespace {

// 3 for x86-64-v3 (AVX2), 4 for x86-64-v4 (AVX-512), else 0. The system must save the registers.
int vector_level() {
#if defined(__GNUC__) && defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
#elif defined(_MSC_VER) && defined(_M_X64)
  const auto has = [](unsigned long long value, unsigned bits) { return (value & bits) == bits; };
  int basic[4], extended[4];
  __cpuid(basic, 1);
  if (!has(basic[2], 1u << 12 | 1u << 27 | 1u << 28)) return 0;  // FMA, XGETBV, AVX
  __cpuidex(extended, 7, 0);
  const bool avx2 = has(_xgetbv(0), 0x6) && has(extended[1], 1u << 3 | 1u << 5 | 1u << 8);
  const bool avx512 = has(_xgetbv(0), 0xe6) && has(extended[1], 0xd0030000);  // F, DQ, CD, BW, VL
#else
  const bool avx2 = false, avx512 = false;
#endif
  return !avx2 ? 0 : avx512 ? 4 : 3;
}

PyMethodDef methods[] = {
    {"vector_level", [](PyObject*, PyObject*) { return PyLong_FromLong(vector_level()); },
     METH_NOARGS, nullptr},
    {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() { return PyModuleDef_Init(&definition); }
