// The matrix types of the core. Samples are rows, and storage is row-major as in NumPy.
#pragma once

#include <Eigen/Core>
#include <cstdlib>
#include <memory>
#include <vector>

namespace viewfold {

using Index = Eigen::Index;
static_assert(sizeof(Index) == 8, "sizes and offsets are 64-bit");

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <typename T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

// Arguments that take a matrix, a block of one or a mapped array without a copy.
template <typename T>
using In = const Eigen::Ref<const Matrix<T>>&;
template <typename T>
using Out = Eigen::Ref<Matrix<T>>;

template <typename T>
using Mapped = Eigen::Map<Matrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>;
template <typename T>
using ConstMapped = Eigen::Map<const Matrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>;

// Part k of a partition, such as a view or a class, is [bounds[k], bounds[k + 1]).
using Bounds = std::vector<Index>;

inline Index count_parts(const Bounds& bounds) { return static_cast<Index>(bounds.size()) - 1; }
inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// Uninitialised memory that starts on a cache line, on huge pages where it is large.
class Memory {
 public:
  explicit Memory(Index bytes);
  void* start() const { return start_; }

 private:
  std::unique_ptr<char[]> block_;
  void* start_;
};

// An uninitialised work matrix. Its rows are an odd number of cache lines apart, so that walking
// down a column does not evict the same few cache sets.
template <typename T>
class Workspace : private Memory, public Mapped<T> {
 public:
  Workspace(Index rows, Index cols)
      : Memory(rows * stride_for(cols) * Index{sizeof(T)}),
        Mapped<T>(static_cast<T*>(start()), rows, cols, Eigen::OuterStride<>(stride_for(cols))) {}
  using Mapped<T>::operator=;

 private:
  static Index stride_for(Index cols) {
    constexpr Index line = 64 / sizeof(T);
    return (ceil_div(cols, line) | 1) * line;
  }
};

}  // namespace viewfold
