#include "graph/sparse.h"

#include <utility>

namespace viewfold {
namespace {

constexpr int kMostChunks = 6;

// Columns [col, col + width) of the product, summed in registers. The last chunk ends at `width`,
// and so may overlap the one before it.
template <int Lanes, int Chunks, typename T>
void strip(const Sparse<T>& a, const ShortIndex* starts, const ShortIndex* ends, In<T> b,
           Out<T>& out, Index col, Index width) {
  if constexpr (Lanes > 1) {
    if (width < Lanes) return strip<Lanes / 2, 2>(a, starts, ends, b, out, col, width);
  }
  if constexpr (Chunks > 1) {
    if (width <= (Chunks - 1) * Lanes)
      return strip<Lanes, Chunks - 1>(a, starts, ends, b, out, col, width);
  }
  using Chunk = Eigen::Array<T, Lanes, 1>;
  const auto offset = [&](int c) { return c + 1 < Chunks ? c * Lanes : width - Lanes; };
  const ShortIndex* columns = a.innerIndexPtr();
  const T *values = a.valuePtr(), *right = b.data() + col;
  const Index stride = b.outerStride();
  for (Index i = 0; i < out.rows(); ++i) {
    Chunk sum[Chunks];
    for (int c = 0; c < Chunks; ++c) sum[c].setZero();
    for (Index at = starts[i]; at < ends[i]; ++at) {
      const T* row = right + columns[at] * stride;
      for (int c = 0; c < Chunks; ++c) sum[c] += values[at] * Chunk::Map(row + offset(c));
    }
    for (int c = 0; c < Chunks; ++c) Chunk::Map(&out(i, col + offset(c))) = sum[c];
  }
}

}  // namespace

template <typename T>
void multiply_rows(const Sparse<T>& a, Index first, In<T> b, Out<T> out) {
  multiply_spans<T>(a, a.outerIndexPtr() + first, a.outerIndexPtr() + first + 1, b, out);
}

template <typename T>
void multiply_spans(const Sparse<T>& a, const ShortIndex* starts, const ShortIndex* ends, In<T> b,
                    Out<T> out) {
  constexpr int kLanes = std::max<int>(EIGEN_IDEAL_MAX_ALIGN_BYTES, 16) / sizeof(T);
  const Index width =
      ceil_div(b.cols(), ceil_div(b.cols(), kMostChunks * kLanes) * kLanes) * kLanes;
  for (Index col = 0; col < b.cols(); col += width) {
    strip<kLanes, kMostChunks>(a, starts, ends, b, out, col, std::min(width, b.cols() - col));
  }
}

template <typename T>
void multiply_sparse(const Context& context, const Sparse<T>& a, In<T> b, Out<T> out) {
  const Index block = std::clamp<Index>(8192 * a.rows() / (a.nonZeros() + 1), 1, 512);
  parallel_blocks(context, a.rows(), block, sparse_work(a, b.cols()), [&](Index first, Index size) {
    multiply_rows<T>(a, first, b, out.middleRows(first, size));
  });
}

// Written out because Eigen's general product is several times slower, and cannot be interrupted.
// Each task builds some rows apart, and those are then joined.
Graph sparse_product(const Context& context, const Graph& a, const Graph& b, Index width,
                     const ShortIndex* columns) {
  const Index block = std::max<Index>(ceil_div(a.rows(), 16), 1024);
  const double row_entries = 1.0 * b.nonZeros() / std::max<Index>(b.rows(), 1);
  require_short_indices(std::min(a.nonZeros() * row_entries, 1.0 * a.rows() * width));
  std::vector<Graph> parts(ceil_div(a.rows(), block));
  const double work = 2 * kScalarCost * a.nonZeros() * row_entries;
  parallel_blocks(context, a.rows(), block, work, [&](Index first, Index size) {
    Graph& part = parts[first / block];
    part.resize(size, width);
    part.reserve((a.outerIndexPtr()[first + size] - a.outerIndexPtr()[first]) * row_entries);
    std::vector<ShortIndex> linked, seen_by(width, -1);
    std::vector<double> sums(width, 0);
    for (Index i = 0; i < size; ++i) {
      if (i % 1024 == 0) context.check_interrupt();
      linked.clear();
      for (Graph::InnerIterator left(a, first + i); left; ++left) {
        for (Graph::InnerIterator right(b, left.col()); right; ++right) {
          const Index j = columns ? columns[right.col()] : right.col();
          if (std::exchange(seen_by[j], i) != i) linked.push_back(j);
          sums[j] += left.value() * right.value();
        }
      }
      std::sort(linked.begin(), linked.end());
      part.startVec(i);
      for (const Index j : linked) part.insertBack(i, j) = std::exchange(sums[j], 0);
    }
    part.finalize();
  });
  Graph whole(a.rows(), width);
  if (parts.size() == 1) return whole.swap(parts[0]), whole;
  Bounds starts{0};
  for (const Graph& part : parts) starts.push_back(starts.back() + part.nonZeros());
  require_short_indices(starts.back());
  whole.resizeNonZeros(starts.back());
  parallel_for(context, parts.size(), kScalarCost * starts.back(), [&](Index p) {
    Graph part;
    part.swap(parts[p]);  // so that its memory goes as that of the whole is touched
    std::copy_n(part.innerIndexPtr(), part.nonZeros(), whole.innerIndexPtr() + starts[p]);
    std::copy_n(part.valuePtr(), part.nonZeros(), whole.valuePtr() + starts[p]);
    for (Index i = 1; i <= part.rows(); ++i)
      whole.outerIndexPtr()[p * block + i] = starts[p] + part.outerIndexPtr()[i];
  });
  return whole;
}

Indices breadth_first_places(const Context& context, const Graph& graph) {
  Indices places(graph.rows(), -1), queue;
  const auto reach = [&](Index node) {
    if (places[node] >= 0) return;
    places[node] = queue.size();
    queue.push_back(node);
  };
  for (Index root = 0, next = 0; root < graph.rows(); ++root) {
    for (reach(root); next < Index(queue.size()); ++next) {
      if (next % 4096 == 0) context.check_interrupt();
      for (Graph::InnerIterator link(graph, queue[next]); link; ++link) reach(link.col());
    }
  }
  return places;
}

#define VIEWFOLD_INSTANTIATE(T)                                                                  \
  template void multiply_rows<T>(const Sparse<T>&, Index, In<T>, Out<T>);                        \
  template void multiply_spans<T>(const Sparse<T>&, const ShortIndex*, const ShortIndex*, In<T>, \
                                  Out<T>);                                                       \
  template void multiply_sparse<T>(const Context&, const Sparse<T>&, In<T>, Out<T>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
