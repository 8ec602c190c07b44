#include "graph/affinity.h"

#include <cmath>

namespace viewfold {
namespace {

using Link = std::pair<double, Index>;  // ordered by length, and then by column

// The link of this rank from 1 in row i, or its last. A row without links gets length zero.
Link link_of_rank(const Graph& links, Index i, Index rank) {
  // Among this few, counting the shorter links is faster than a selection with its branches.
  constexpr Index kFewLinks = 32;
  const Index first = links.outerIndexPtr()[i], size = links.outerIndexPtr()[i + 1] - first;
  const double* lengths = links.valuePtr() + first;
  const auto* columns = links.innerIndexPtr() + first;
  const Index before = std::min(rank, size) - 1;
  if (size <= kFewLinks) {
    std::int64_t shorter[kFewLinks] = {};
    double padded[kFewLinks] = {};
    std::copy_n(lengths, size, padded);
    for (Index b = 0; b < size; ++b) {
      for (Index a = 0; a < kFewLinks; ++a) shorter[a] += lengths[b] < padded[a];
    }
    // Links of one length have one count, and then rank by their columns.
    std::int64_t count = 0;
    for (Index a = 0; a < size; ++a) count = std::max(count, shorter[a] * (shorter[a] <= before));
    for (Index a = 0, place = count; a < size; ++a) {
      if (shorter[a] == count && place++ == before) return {lengths[a], columns[a]};
    }
    return {};
  }
  std::vector<Link> row(size);
  for (Index a = 0; a < size; ++a) row[a] = {lengths[a], columns[a]};
  std::nth_element(row.begin(), row.begin() + before, row.end());
  return row[before];
}

std::vector<Link> links_of_rank(const Context& context, const Graph& links, Index rank) {
  std::vector<Link> found(links.rows());
  const double work = 2 * kScalarCost * links.nonZeros();
  parallel_blocks(context, links.rows(), 512, work, [&](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) found[i] = link_of_rank(links, i, rank);
  });
  return found;
}

double typical_length(const Context& context, const Graph& links) {
  constexpr Index kRank = 5;
  std::vector<double> lengths;
  for (const auto& [length, column] : links_of_rank(context, links, kRank)) {
    if (length > 0) lengths.push_back(length);
  }
  if (lengths.empty()) return 1;
  const auto middle = lengths.begin() + lengths.size() / 2;
  std::nth_element(lengths.begin(), middle, lengths.end());
  return *middle;
}

}  // namespace

Graph affinity(const Context& context, Graph& links, Graph bridges, const Weighting& weighting) {
  constexpr double kWeakest = 1e-8;  // the weakest link that the eigensolver can tell from none
  const double typical = typical_length(context, links);
  const auto weigh = [&](Graph& graph) {
    const Index count = graph.nonZeros();
    parallel_blocks(context, count, 1 << 13, 4 * kScalarCost * count, [&](Index first, Index size) {
      auto part = graph.coeffs().segment(first, size);
      part = (-weighting.power * (1 + part / typical).log()).exp().max(kWeakest);
    });
  };
  const std::vector<Link> last = links_of_rank(context, links, weighting.neighbours);
  Graph& out = links;
  out.prune([&](Index i, Index j, double length) { return Link(length, j) <= last[i]; });
  weigh(out);
  if (bridges.nonZeros()) {
    weigh(bridges);
    Graph(out + bridges).swap(out);
  }
  require_short_indices(2 * out.nonZeros() + out.rows());
  const Graph in = out.transpose();

  Graph both(out.rows(), out.cols());
  both.reserve(2 * out.nonZeros() + out.rows());
  for (Index i = 0; i < out.rows(); ++i) {
    if (i % 4096 == 0) context.check_interrupt();
    both.startVec(i);
    Graph::InnerIterator a(out, i), b(in, i);
    if (!a && !b) both.insertBack(i, i) = 1;
    while (a || b) {
      const bool has_a = a && (!b || a.col() <= b.col()), has_b = b && (!a || b.col() <= a.col());
      const double sum = (has_a ? a.value() : 0) + (has_b ? b.value() : 0);
      both.insertBack(i, has_a ? a.col() : b.col()) =
          (has_a && has_b ? 1 : weighting.one_way) * sum;
      if (has_a) ++a;
      if (has_b) ++b;
    }
  }
  both.finalize();
  return both;
}

Cut measure_cut(const Graph& affinity, const Indices& labels, Index clusters) {
  Eigen::ArrayXd leaving = Eigen::ArrayXd::Zero(clusters), volumes = leaving;
  for (Index i = 0; i < affinity.rows(); ++i) {
    double all = 0, across = 0;
    for (Graph::InnerIterator link(affinity, i); link; ++link) {
      all += link.value();
      across += labels[link.col()] != labels[i] ? link.value() : 0;
    }
    volumes[labels[i]] += all;
    leaving[labels[i]] += across;
  }
  const double total = volumes.sum();
  return {(volumes > 0).select(leaving / volumes, 1).mean(),
          1 - leaving.sum() / total - (volumes / total).square().sum()};
}

}  // namespace viewfold
