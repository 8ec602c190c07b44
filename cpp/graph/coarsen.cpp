#include "graph/coarsen.h"

#include <cmath>
#include <numeric>

namespace viewfold {

Graph normalise(const Graph& affinity) {
  const Vector<double> scales = row_sums(affinity).cwiseSqrt().cwiseInverse();
  Graph normalised = affinity;
  for (Index i = 0; i < normalised.rows(); ++i) {
    for (Graph::InnerIterator link(normalised, i); link; ++link) {
      link.valueRef() *= scales[i] * scales[link.col()];
    }
  }
  return normalised;
}

Graph group_nodes(const Graph& normalised) {
  Indices groups(normalised.rows(), -1);
  Index count = 0;
  // The share of a node's weight that leaves it. Where that is this far below the mean, the node
  // is a cluster already, and joining it to a neighbour would hide the weak cut around it.
  constexpr double kLeastEscape = 0.1;
  const Vector<double> escapes = 1 - Vector<double>(normalised.diagonal()).array();
  const double least_escape = kLeastEscape * escapes.mean();
  for (Index i = 0; i < normalised.rows(); ++i) {
    if (groups[i] >= 0) continue;
    Index partner = i;
    double strongest = escapes[i] < least_escape ? 1 : 0;
    for (Graph::InnerIterator link(normalised, i); link; ++link) {
      if (link.col() == i || link.value() <= strongest) continue;
      partner = link.col();
      strongest = link.value();
    }
    if (groups[partner] < 0) groups[partner] = count++;
    groups[i] = groups[partner];
  }
  return indicator(groups, count);
}

Graph indicator(const Indices& groups, Index count) {
  Graph matrix(groups.size(), count);
  matrix.reserve(groups.size());
  for (Index i = 0; i < matrix.rows(); ++i) {
    matrix.startVec(i);
    matrix.insertBack(i, groups[i]) = 1;
  }
  matrix.finalize();
  return matrix;
}

Graph merge_nodes(const Context& context, const Graph& graph, const Graph& groups) {
  return sparse_product(context, groups.transpose(), graph, groups.cols(), groups.innerIndexPtr());
}

Indices coarse_nodes(const Context& context, Graph& affinity, Index most) {
  Indices nodes(affinity.rows());
  std::iota(nodes.begin(), nodes.end(), 0);
  while (affinity.rows() > most) {
    const Graph groups = group_nodes(normalise(affinity));
    if (groups.cols() > kMostCoarseShare * groups.rows()) break;
    for (Index& node : nodes) node = groups.innerIndexPtr()[node];
    if (groups.cols() <= most) break;
    merge_nodes(context, affinity, groups).swap(affinity);
  }
  return nodes;
}

}  // namespace viewfold
