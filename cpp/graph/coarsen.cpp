#include "graph/coarsen.h"

#include <cmath>
#include <utility>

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

// Written out because Eigen's general product is several times slower, and cannot be interrupted.
Graph merge_nodes(const Context& context, const Graph& graph, const Graph& groups) {
  const Graph members = groups.transpose();
  Graph merged(groups.cols(), groups.cols());
  merged.reserve(graph.nonZeros());
  Indices linked, seen_by(merged.rows(), -1);
  std::vector<double> sums(merged.rows(), 0);
  for (Index group = 0; group < merged.rows(); ++group) {
    if (group % 1024 == 0) context.check_interrupt();
    linked.clear();
    for (Graph::InnerIterator member(members, group); member; ++member) {
      for (Graph::InnerIterator link(graph, member.col()); link; ++link) {
        const Index other = groups.innerIndexPtr()[link.col()];
        if (std::exchange(seen_by[other], group) != group) linked.push_back(other);
        sums[other] += link.value();
      }
    }
    std::sort(linked.begin(), linked.end());
    merged.startVec(group);
    for (const Index other : linked)
      merged.insertBack(group, other) = std::exchange(sums[other], 0);
  }
  merged.finalize();
  return merged;
}

}  // namespace viewfold
