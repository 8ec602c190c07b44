#include "graph/predictors.h"

#include "linalg/cholesky.h"

namespace viewfold {
namespace {

// With the centring matrix H, g = 1/p + δ and (HCH + r I) δ = −HC1/p. Squared distances d to the
// query and D among the neighbours give HCH = −HDH/2 and HC1/p = H(d − D1/p)/2.
Vector<double> predictor(const Context& context, const Vector<double>& to,
                         const Matrix<double>& among, double ridge, Matrix<double>& system) {
  const Index p = to.size();
  const Vector<double> uniform = Vector<double>::Constant(p, 1.0 / p);
  if (!(to.mean() > 0)) return uniform;
  const Vector<double> means = among.rowwise().mean();
  Vector<double> change = means - to;
  change.array() -= change.mean();
  system = ((-among).colwise() + means).rowwise() + means.transpose();
  system.array() -= means.mean();
  system.diagonal().array() += 2 * ridge * to.mean();
  // Only a kernel that is not positive semi-definite can fail here.
  if (!cholesky<double>(context, system)) return uniform;
  solve_cholesky<double>(context, system, Mapped<double>(change.data(), p, 1, {1}));
  return uniform + change;
}

}  // namespace

void fit_local_predictors(const Context& context, const Metric& metric, double ridge, Index most,
                          Graph& links) {
  const ShortIndex *starts = links.outerIndexPtr(), *columns = links.innerIndexPtr();
  const double degree = 1.0 + std::min(most, links.nonZeros() / std::max<Index>(links.rows(), 1));
  const double row_work = degree * degree * (metric.cost + degree);
  const Index block = static_cast<Index>(std::clamp(2e7 / row_work, 1.0, 64.0));
  parallel_blocks(context, links.rows(), block, links.rows() * row_work,
                  [&](Index first, Index size) {
                    std::vector<std::pair<double, Index>> nearest;  // distance, position in `links`
                    Vector<double> to;
                    Matrix<double> among, system;
                    for (Index i = first; i < first + size; ++i) {
                      nearest.clear();
                      for (Index at = starts[i]; at < starts[i + 1]; ++at) {
                        nearest.emplace_back(links.valuePtr()[at], at);
                        links.valuePtr()[at] = 0;
                      }
                      const Index p = std::min<Index>(most, nearest.size());
                      if (p == 0) continue;
                      if (p < Index(nearest.size())) std::sort(nearest.begin(), nearest.end());
                      to.resize(p);
                      among.setZero(p, p);
                      for (Index a = 0; a < p; ++a) {
                        to[a] = metric.to(i, columns[nearest[a].second]);
                        for (Index b = 0; b < a; ++b) {
                          among(a, b) = among(b, a) =
                              metric.among(columns[nearest[a].second], columns[nearest[b].second]);
                        }
                      }
                      const Vector<double> weights = predictor(context, to, among, ridge, system);
                      for (Index a = 0; a < p; ++a)
                        links.valuePtr()[nearest[a].second] = weights[a];
                    }
                  });
}

}  // namespace viewfold
