// Kernels that are functions of the distance between two rows, for both methods.
#pragma once

#include <string>

#include "rows/rows.h"

namespace viewfold {

// k(x, b) = profile(gamma · ‖x − b‖²) between any row x and the rows b of a basis.
//
// The distance is ‖x‖² + ‖b‖² − 2 x·b in the precision T, so the basis should lie about the origin.
// It is stored as it is to be read. If it is sparse, the other rows must be too, and not centred.
template <typename T>
struct RadialKernel {
  std::string profile;  // a name in radial.cpp
  double gamma;
  const Rows<T>& basis;

  // out = k(basis, basis)
  void gram(const Context& context, Out<T> out) const;

  // out = k(rows, basis)
  template <typename S>
  void matrix(const Context& context, const Rows<S>& rows, Out<T> out) const;

  // out = k(rows, basis) · mixturesᵀ − offset, without forming the kernel. A triangle costs half.
  template <typename S>
  void product(const Context& context, const Rows<S>& rows, In<T> mixtures, const Vector<T>& offset,
               Out<T> out) const;
};

}  // namespace viewfold
