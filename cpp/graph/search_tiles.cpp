#include <mutex>
#include <numeric>
#include <optional>

#include "graph/neighbours.h"
#include "graph/panels.h"
#include "linalg/products.h"

namespace viewfold {
namespace {

using Lists = std::vector<std::vector<Index>>;

// Appends these samples to `lists`, in about equal lists that a panel can hold.
void cut_for_panels(const Index* first, const Index* end, Lists& lists) {
  for (Index left = ceil_div(end - first, kPanelRows); left > 0; --left) {
    const Index size = std::min<Index>(ceil_div(end - first, 16 * left) * 16, end - first);
    lists.emplace_back(first, first + size);
    first += size;
  }
}

Lists all_samples(Index count) {
  std::vector<Index> samples(count);
  std::iota(samples.begin(), samples.end(), 0);
  Lists lists;
  cut_for_panels(samples.data(), samples.data() + count, lists);
  return lists;
}

// A panel for each list of samples.
class Panels {
 public:
  template <typename T>
  Panels(const Context& context, const Rows<T>& rows, Lists lists, const Layout& layout)
      : panels_(lists.size()), starts_(lists.size() + 1, 0) {
    const Index depth = layout.centre.size();
    const auto stride = [&](Index p) { return (ceil_div(lists[p].size(), 16) | 1) * 16; };
    for (Index p = 0; p < count(); ++p) starts_[p + 1] = starts_[p] + depth * stride(p);
    float* storage = static_cast<float*>(storage_.emplace(starts_.back() * sizeof(float)).start());
    const double work = kScalarCost * rows.entries() / rows.count * kPanelRows * count();
    parallel_for(context, count(), work, [&](Index p) {
      const Mapped<float> part(storage + starts_[p], depth, lists[p].size(), {stride(p)});
      panels_[p].emplace(rows, std::move(lists[p]), layout, part);
    });
  }

  Index count() const { return panels_.size(); }
  const Panel& operator[](Index p) const { return *panels_[p]; }

 private:
  std::vector<std::optional<Panel>> panels_;
  Bounds starts_;
  std::optional<Memory> storage_;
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
    const Index query = queries.sample(i);
    const double least_length = queries.lengths()[i] - queries.errors()[i];
    if (!in_range || !(least_length < kHuge)) {  // an outlier that floats cannot hold
      for (Index j = 0; j < size; ++j) lists.offer(query, references.sample(j));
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
        lists.offer(query, references.sample(j), low * unit, high * unit);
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
  const Panels right(context, references, all_samples(references.count), layout);
  std::optional<Panels> separate;
  const Panels& left =
      same ? right : separate.emplace(context, queries, all_samples(queries.count), layout);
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

// Round r takes each query's r-th cell. No two tasks of a round then share a query, and the nearest
// cells come first, which rules most of the later references out at a glance.
template <typename T>
void search_cells(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  const Cells& cells, Shortlists& lists) {
  const Layout layout = choose_layout(references);
  const double unit = 1 / (layout.scale * layout.scale);
  std::vector<char> is_probed(cells.count, false);
  for (const Index cell : cells.probes.reshaped<Eigen::RowMajor>()) is_probed[cell] = true;
  Lists members;
  Bounds panels_of{0};
  for (Index c = 0; c < cells.count; ++c) {
    if (is_probed[c])
      cut_for_panels(cells.members + cells.bounds[c], cells.members + cells.bounds[c + 1], members);
    panels_of.push_back(members.size());
  }
  const Panels right(context, references, std::move(members), layout);

  const double work = queries.count * (references.entries() / cells.count + kScalarCost);
  for (Index round = 0; round < cells.probes.cols(); ++round) {
    Lists by_cell(cells.count), asking;
    for (Index i = 0; i < queries.count; ++i) by_cell[cells.probes(i, round)].push_back(i);
    for (const auto& own : by_cell) cut_for_panels(own.data(), own.data() + own.size(), asking);
    parallel_for(context, asking.size(), work, [&](Index task) {
      const Index cell = cells.probes(asking[task][0], round);
      Workspace<float> storage(layout.centre.size(), asking[task].size());
      const Panel left(queries, std::move(asking[task]), layout, storage);
      Workspace<float> tile(left.size(), kPanelRows);
      for (Index p = panels_of[cell]; p < panels_of[cell + 1]; ++p) {
        left.products(context, right[p], tile.leftCols(right[p].size()));
        offer_tile(left, right[p], tile.leftCols(right[p].size()), unit, lists);
      }
    });
  }
}

#define VIEWFOLD_INSTANTIATE(T)                                                               \
  template void search_tiles<T>(const Context&, const Rows<T>&, const Rows<T>&, bool,         \
                                Shortlists&);                                                 \
  template void search_cells<T>(const Context&, const Rows<T>&, const Rows<T>&, const Cells&, \
                                Shortlists&);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
