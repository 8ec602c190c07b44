#include "concepts/trial.h"

#include "concepts/quick_cuts.h"
#include "linalg/cholesky.h"

namespace viewfold {
namespace {

using Gram = Matrix<float>;

// Moves the samples' mean to the origin.
void centre(Gram& gram) {
  Eigen::RowVectorXf means = gram.rowwise().mean();
  means.array() -= means.mean() / 2;
  for (Index i = 0; i < gram.rows(); ++i) gram.row(i).array() -= means.array() + means[i];
}

// For centred samples, K (K + rI)⁻¹ = I − r (K + rI)⁻¹ with r = ridge · tr K, and then unit rows.
void whiten(const Context& context, Gram& gram, double ridge) {
  const Index n = gram.rows();
  Gram factor = gram / (ridge * gram.trace()), root = Gram::Identity(n, n);
  factor.diagonal().array() += 1;
  if (!cholesky<float>(context, factor)) return;
  solve_forward<float>(context, factor, root);
  gram.setIdentity();
  multiply_symmetric<float>(context, root, gram, Update::kSubtract);
  mirror_upper<float>(context, gram);
  constexpr float kShortest = 1e-6;  // a squared length below this is rounding error
  const Eigen::RowVectorXf scales = gram.diagonal().cwiseMax(kShortest).cwiseSqrt().cwiseInverse();
  for (Index i = 0; i < n; ++i) gram.row(i).array() *= scales[i] * scales.array();
}

// Squared distances to each sample's `count` nearest.
Graph nearest_links(const Gram& gram, Index count) {
  const Index n = gram.rows();
  const Eigen::RowVectorXf lengths = gram.diagonal();
  Eigen::RowVectorXf distances(n);
  std::vector<std::pair<float, Index>> near;
  Graph links(n, n);
  links.reserve(n * count);
  for (Index i = 0; i < n; ++i) {
    distances = (lengths.array() + lengths[i] - 2 * gram.row(i).array()).max(0);
    distances[i] = INFINITY;
    // Of any count + 1 parts of the row, all but one have a sample that is no farther than this.
    const Index part = n / (count + 1);
    float bound = 0;
    for (Index p = 0; p <= count; ++p) {
      bound = std::max(bound, distances.segment(p * part, part).minCoeff());
    }
    near.clear();
    for (Index j = 0; j < n; ++j) {
      if (distances[j] <= bound) near.emplace_back(distances[j], j);
    }
    std::nth_element(near.begin(), near.begin() + count - 1, near.end());
    std::sort(near.begin(), near.begin() + count,
              [](const auto& a, const auto& b) { return a.second < b.second; });
    links.startVec(i);
    for (Index j = 0; j < count; ++j) links.insertBack(i, near[j].second) = near[j].first;
  }
  links.finalize();
  return links;
}

}  // namespace

Trial try_metric(const Context& context, Gram gram, const TrialOptions& options) {
  const Index k = options.clusters;
  centre(gram);
  if (options.ridge > 0) {
    whiten(context, gram, options.ridge);
    centre(gram);
  }
  Graph links = nearest_links(gram, options.weighting.neighbours);
  const Graph graph = affinity(context, links, Graph(), options.weighting);
  const double trace = gram.trace();
  return {measure_cut(graph, quick_cuts(context, graph, {k}, 0).labels[0], k),
          trace * trace / std::max<double>(gram.squaredNorm(), 1e-30)};
}

}  // namespace viewfold
