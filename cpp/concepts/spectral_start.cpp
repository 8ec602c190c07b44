#include "concepts/join.h"
#include "concepts/kmeans.h"
#include "concepts/start.h"
#include "graph/spectrum.h"

namespace viewfold {
namespace {

// The fit term's weight for each unit of the share of the graph that is cut.
constexpr double kFitWeightPerCut = 2;
// A graph that needs no cut still gives the fit term this share of its eigengap, to join its
// components.
constexpr double kTieBreak = 1e-3, kLeastTieBreak = 1e-12;
// The directions of the kernel that the fit term keeps, which bounds the cost of each product.
constexpr Index kFitRank = 16;
// Runs of k-means, of which the best cut is kept.
constexpr Index kCandidates = 6;
// k-means finds its centres on a subsample of about this many points, to bound its cost.
constexpr Index kPointsPerCluster = 256, kFewestPoints = 4096;

// F with FFᵀ ≈ D^(1/2) K D^(1/2) for the centred kernel, scaled to norm 1. It is the Nyström
// approximation on the graph's eigenvectors, and so takes one product with K.
Dense fit_factor(const Context& context, const Kernel& kernel, const Groups& groups,
                 const Vector<double>& roots, const Dense& vectors) {
  const Eigen::RowVectorXd constant = roots.normalized();
  const auto centre = [&](Dense& x) {
    const Dense along = inner(context, constant.transpose().reshaped(roots.size(), 1), x);
    for (Index i = 0; i < x.rows(); ++i) x.row(i) -= constant[i] * along;
  };
  const Vector<double> scales = roots.cwiseQuotient(groups.sizes());
  Dense probes = vectors;
  centre(probes);
  Dense image = groups.expand(context, scales.asDiagonal() * probes);
  image = scales.asDiagonal() * groups.collapse(context, kernel.times(context, image));
  centre(image);
  const Dense whiten = whitener(inner(context, probes, image));
  if (whiten.cols() == 0) return Dense::Zero(vectors.rows(), 1);
  const Dense factor = times(context, image, whiten);
  const auto [values, axes] = symmetric_eigenpairs(inner(context, factor, factor));
  const Index rank = std::min(axes.cols(), kFitRank);
  return times(context, factor, axes.leftCols(rank) / std::sqrt(values[0]));
}

// Σ over clusters of hᵀ(S + D^(1/2) FFᵀ D^(1/2))h / hᵀDh for the indicator h: the quantity whose
// relaxation the eigenvectors maximise.
double association(const Graph& affinity, const Vector<double>& roots, const Dense& factor,
                   const Indices& labels, Index clusters) {
  Eigen::ArrayXd within = Eigen::ArrayXd::Zero(clusters), volumes = within;
  Dense sums = Dense::Zero(clusters, factor.cols());
  for (Index i = 0; i < affinity.rows(); ++i) {
    for (Graph::InnerIterator link(affinity, i); link; ++link) {
      if (labels[link.col()] == labels[i]) within[labels[i]] += link.value();
    }
    volumes[labels[i]] += roots[i] * roots[i];
    sums.row(labels[i]) += roots[i] * factor.row(i);
  }
  return ((within + sums.rowwise().squaredNorm().array()) / volumes.max(1e-300)).sum();
}

// Partitions of the embedding's directions by k-means: one from pivots, the rest from random
// centres.
std::vector<Indices> candidates(const Context& context, Points points, Index pinned,
                                std::mt19937_64& random) {
  const Index n = points.rows(), clusters = points.cols();
  const Indices pivots = pivot_rows(context, points, clusters, pinned);
  for (Index i = 0; i < n; ++i) points.row(i).normalize();
  Indices chosen;
  const double share =
      static_cast<double>(std::max<Index>(kPointsPerCluster * clusters, kFewestPoints)) / n;
  for (Index i = 0; i < n; ++i) {
    if (i < pinned || draw(random) < share) chosen.push_back(i);
  }
  const Points subsample = points(chosen, Eigen::placeholders::all);
  const std::uint64_t seed = random();
  std::vector<Indices> found(kCandidates);
  parallel_for(context, kCandidates, 100.0 * subsample.size() * clusters, [&](Index c) {
    std::mt19937_64 own(seed + c);
    Points centres = c == 0 ? points(pivots, Eigen::placeholders::all)
                            : random_centres(context, subsample, clusters, pinned, own);
    // A cluster that the pivots found may be too small to be in the subsample.
    found[c] = lloyd(context, c == 0 ? points : subsample, pinned, centres).labels;
    if (Index(found[c].size()) < n) found[c] = assign(context, points, centres, pinned).labels;
  });
  return found;
}

// Numbers the unlabelled clusters in order of appearance, so that equal partitions are equal.
Indices renumbered(Indices labels, Index class_count, Index clusters) {
  Indices numbers(clusters, -1);
  Index next = class_count;
  for (Index& label : labels) {
    if (label < class_count) continue;
    if (numbers[label] < 0) numbers[label] = next++;
    label = numbers[label];
  }
  return labels;
}

}  // namespace

std::vector<Indices> spectral_start(const Context& context, const Kernel& kernel,
                                    const Groups& groups, const Spectrum& spectrum,
                                    const SpectralOptions& options) {
  const Graph& affinity = spectrum.affinity;
  const Vector<double> roots = row_sums(affinity).cwiseSqrt();
  Eigenpairs pairs = spectrum.pairs;
  std::mt19937_64 random = spectrum.random;

  const double cut_share = 1 - pairs.values.segment(1, options.parts.back() - 1).mean();
  const double tie_break = std::max(kTieBreak * (1 - pairs.values.tail(1)[0]), kLeastTieBreak);
  const double weight = options.fit_leads ? 1 : kFitWeightPerCut * std::max(cut_share, tie_break);
  const Dense fit = fit_factor(context, kernel, groups, roots, pairs.vectors);
  // The constant vector gets the same boost, so that it stays among the leading ones.
  Dense factor(fit.rows(), fit.cols() + 1);
  factor << fit, roots.normalized();
  factor *= std::sqrt(weight);
  add_low_rank(context, affinity, factor, weight, options.parts.back(), pairs);

  std::vector<Indices> partitions;
  for (const Index parts : options.parts) {
    std::vector<Indices> found = candidates(context, pairs.vectors.leftCols(parts).cast<float>(),
                                            groups.class_count(), random);
    Vector<double> scores(found.size());
    parallel_for(context, found.size(), kCandidates * sparse_work(affinity, 8), [&](Index c) {
      scores[c] = association(affinity, roots, factor, found[c], parts);
    });
    Indices& labels = found[std::max_element(scores.begin(), scores.end()) - scores.begin()];
    if (parts > options.clusters)
      join_clusters(context, kernel, affinity, groups, parts, options.clusters, labels);
    partitions.push_back(renumbered(labels, groups.class_count(), options.clusters));
  }
  return partitions;
}

}  // namespace viewfold
