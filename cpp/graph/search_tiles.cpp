#include <mutex>
#include <optional>

#include "graph/neighbours.h"
#include "graph/panels.h"
#include "linalg/products.h"

namespace viewfold {
namespace {

// All the samples of a set, cut into panels.
class Panels {
 public:
  template <typename T>
  Panels(const Context& context, const Rows<T>& rows, const Layout& layout)
      : panels_(ceil_div(rows.count, kPanelRows)),
        storage_(count() * layout.centre.size(), std::min(rows.count, kPanelRows)) {
    const Index depth = layout.centre.size();
    const double work = kScalarCost * rows.entries();
    parallel_blocks(context, rows.count, kPanelRows, work, [&](Index first, Index size) {
      const Index p = first / kPanelRows, stride = storage_.outerStride();
      const Mapped<float> part(storage_.data() + p * depth * stride, depth, size, {stride});
      panels_[p].emplace(rows, first, size, layout, part);
    });
  }

  Index count() const { return panels_.size(); }
  const Panel& operator[](Index p) const { return *panels_[p]; }

 private:
  std::vector<std::optional<Panel>> panels_;
  Workspace<float> storage_;
};

// Offers each query of one panel the references of another that may be among its nearest.
// `unit` turns the panels' squared distances into the metric's.
void offer_tile(const Panel& queries, const Panel& references, In<float> products, double unit,
                Shortlists& lists) {
  constexpr Index kChunk = 16;
  constexpr float kHuge = 1e30f;
  const Index size = references.size();
  Eigen::Array<float, kPanelRows, 1> least_lengths, lows;
  least_lengths.head(size) = references.lengths() - references.errors();
  lows.setConstant(kHuge);
  const double per_unit = 1 / unit;
  const bool in_range = references.lengths().maxCoeff() < kHuge;
  for (Index i = 0; i < queries.size(); ++i) {
    const Index query = queries.first() + i;
    const double least_length = queries.lengths()[i] - queries.errors()[i];
    if (!in_range || !(least_length < kHuge)) {  // an outlier that floats cannot hold
      for (Index j = 0; j < size; ++j) lists.offer(query, references.first() + j);
      continue;
    }
    const auto current_limit = [&] {
      return static_cast<float>(
          std::min<double>(lists.limit(query) * per_unit - least_length, 8 * kHuge));
    };
    float limit = current_limit();
    lows.head(size) = least_lengths.head(size) - 2 * products.row(i).transpose().array();
    if (lows.minCoeff() > limit) continue;
    for (Index start = 0; start < size; start += kChunk) {
      if (lows.segment<kChunk>(start).minCoeff() > limit) continue;
      for (Index j = start; j < std::min(start + kChunk, size); ++j) {
        if (lows[j] > limit) continue;
        const double low = least_length + lows[j];
        const double high = low + 2.0 * (queries.errors()[i] + references.errors()[j]);
        lists.offer(query, references.first() + j, low * unit, high * unit);
        limit = current_limit();
      }
    }
  }
}

}  // namespace

template <typename T>
void search_tiles(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  bool same, Shortlists& lists) {
  const Layout layout = choose_layout(references);
  const double unit = 1 / (layout.scale * layout.scale);
  const Panels right(context, references, layout);
  std::optional<Panels> separate;
  const Panels& left = same ? right : separate.emplace(context, queries, layout);
  std::vector<std::mutex> locks(left.count());

  // Task t pairs panel t mod n with the one t / n after it, so that tasks that run together seldom
  // share a lock. Within one set a tile serves both its panels, which halves the tasks.
  const Index n = left.count(), tasks = same ? n * (n + 1) / 2 : n * right.count();
  const double work = queries.count * (references.entries() + kScalarCost * references.count);
  parallel_for(context, tasks, work, [&](Index task) {
    const Index a = task % n, b = (a + task / n) % right.count();
    Workspace<float> tile(left[a].size(), right[b].size());
    left[a].products(context, right[b], tile);
    {
      const std::lock_guard lock(locks[a]);
      offer_tile(left[a], right[b], tile, unit, lists);
    }
    if (!same || a == b) return;
    Workspace<float> mirrored(tile.cols(), tile.rows());
    transpose<float>(tile, mirrored);
    const std::lock_guard lock(locks[b]);
    offer_tile(right[b], left[a], mirrored, unit, lists);
  });
}

#define VIEWFOLD_INSTANTIATE(T) \
  template void search_tiles<T>(const Context&, const Rows<T>&, const Rows<T>&, bool, Shortlists&);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
