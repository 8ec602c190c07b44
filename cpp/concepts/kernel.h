// The matrix K of inner products between samples, as an operator.
#pragma once

#include <memory>

#include "linalg/dense.h"
#include "rows/rows.h"

namespace viewfold {

// Products run in the precision of the data. The factors are small, and are kept in double.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // K · right
  virtual Dense times(const Context& context, const Dense& right) const = 0;
};

// About the sum of the leading eigenvalues of the centred K, one for each column of `guess`: the
// most variance that so many concepts could explain. It takes one step of subspace iteration.
double leading_variance(const Context& context, const Kernel& kernel, Dense guess);

// K = XXᵀ, which is never formed. The rows have no scaling, and must outlive the kernel.
template <typename T>
std::unique_ptr<Kernel> linear_kernel(const Rows<T>& samples);

// The dense rows are K itself.
template <typename T>
std::unique_ptr<Kernel> stored_kernel(const Rows<T>& matrix);

}  // namespace viewfold
