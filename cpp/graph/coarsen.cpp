#include "graph/coarsen.h"

#include <cmath>
#include <numeric>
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

Graph group_nodes(const Graph& normalised, Index apart) {
  Indices groups(normalised.rows(), -1);
  Index count = apart;
  std::iota(groups.begin(), groups.begin() + apart, 0);
  for (Index i = apart; i < normalised.rows(); ++i) {
    if (groups[i] >= 0) continue;
    Index partner = i;
    double strongest = 0;
    for (Graph::InnerIterator link(normalised, i); link; ++link) {
      if (link.col() == i || link.col() < apart || link.value() <= strongest) continue;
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
