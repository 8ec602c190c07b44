// A bounded subsample of each class, which does not depend on the order or the batches of the rows.
#pragma once

#include <cstdint>

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

struct Subsample {
  std::vector<Index> rows;
  std::vector<double> weights;
};

// Keeps the `limit` distinct rows of each class whose hashes, or `keys`, are smallest. Copies of a
// row become the first of them, with their total weight.
Subsample subsample(const Context& context, const Bounds& class_bounds, const std::uint64_t* keys,
                    const double* weights, Index limit);

}  // namespace viewfold::lwdr
