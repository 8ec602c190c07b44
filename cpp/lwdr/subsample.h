// A bounded subsample of each class, which does not depend on the order or the batches of the rows.
#pragma once

#include <cstdint>

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

struct Subsample {
  std::vector<Index> rows;
  std::vector<double> weights;  // of each row and its copies
  std::vector<double> shares;   // those weights, evened out for each row's chance to be drawn
};

// Keeps the `limit` distinct rows of each class whose hashes, or `keys`, over their `odds` are
// smallest. A row's chance is so in proportion to its odds, up to certainty. Copies of a row with
// the same odds become the first of them. A class of just `limit` rows counts as drawn from more.
Subsample subsample(const Context& context, const Bounds& class_bounds, const std::uint64_t* keys,
                    const double* odds, const double* weights, Index limit);

}  // namespace viewfold::lwdr
