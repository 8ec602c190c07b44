// The nearest references seen so far, for each query of a neighbour search.
#pragma once

#include <cstring>
#include <limits>

#include "graph/metric.h"

namespace viewfold {

// Row i holds the nearest references of query i, nearest first.
struct Neighbours {
  Matrix<std::int64_t> indices;
  Matrix<double> distances;  // squared
};

// A search offers each reference with bounds on its distance. The true distance is computed only
// where the bounds cannot decide, and ties go to the lower index. So the result depends neither on
// the kind of search nor on the order of the offers.
class Shortlists {
 public:
  Shortlists(const Metric& metric, Index count)
      : metric_(metric),
        count_(count),
        room_(count + kSpare),
        storage_(metric.queries * room_ * sizeof(Entry)),
        entries_(static_cast<Entry*>(storage_.start())),
        sizes_(metric.queries, 0),
        limits_(metric.queries, std::numeric_limits<double>::infinity()) {}

  // No reference farther than this can be among the nearest.
  double limit(Index query) const { return limits_[query]; }

  void offer(Index query, Index reference, double low, double high) {
    if (low > limits_[query] || (metric_.same && query == reference)) return;
    Entry* list = &entries_[query * room_];
    Index& size = sizes_[query];
    Index at = size++;
    for (; at > 0 && list[at - 1].high > high; --at) list[at] = list[at - 1];
    list[at] = {low, high, reference};
    if (size < count_) return;
    tighten(query);
    const auto too_far = [&](const Entry& entry) { return entry.low > limits_[query]; };
    size = std::remove_if(list + count_, list + size, too_far) - list;
    if (size == room_) settle(query);
  }

  void offer(Index query, Index reference) {
    const double distance = rounded(metric_.to(query, reference));
    offer(query, reference, distance, distance);
  }

  // Empties a list that is not full yet, and says so.
  bool restart_if_short(Index query) {
    if (sizes_[query] < count_) sizes_[query] = 0;
    return sizes_[query] == 0;
  }

  Neighbours finish(const Context& context) {
    Neighbours found{{metric_.queries, count_}, {metric_.queries, count_}};
    const double work = metric_.cost * metric_.queries * count_;
    parallel_blocks(context, metric_.queries, 32, work, [&](Index first, Index size) {
      for (Index i = first; i < first + size; ++i) {
        if (sizes_[i] < count_) throw std::domain_error("distances between samples are not finite");
        settle(i);
        for (Index j = 0; j < count_; ++j) {
          found.indices(i, j) = entries_[i * room_ + j].reference;
          found.distances(i, j) = entries_[i * room_ + j].high;
        }
      }
    });
    return found;
  }

 private:
  // Room for references whose bounds overlap those of the last neighbour.
  static constexpr Index kSpare = 4;
  // Distances that differ only in these last bits are ties: the order of a sum could swap them.
  static constexpr int kDroppedBits = 20;
  // Covers that rounding, so that the limit rules out no reference that might tie.
  static constexpr double kTieMargin = 1e-9;

  struct Entry {
    double low, high;
    Index reference;
  };

  static double rounded(double distance) {
    std::uint64_t bits;
    std::memcpy(&bits, &distance, sizeof bits);
    bits = (bits + (1u << (kDroppedBits - 1))) >> kDroppedBits << kDroppedBits;
    std::memcpy(&distance, &bits, sizeof bits);
    return distance;
  }

  void tighten(Index query) {
    limits_[query] = entries_[query * room_ + count_ - 1].high * (1 + kTieMargin);
  }

  // Replaces the bounds by true distances, and keeps the nearest.
  void settle(Index query) {
    Entry* list = &entries_[query * room_];
    for (Entry* entry = list; entry < list + sizes_[query]; ++entry) {
      if (entry->low == entry->high) continue;
      entry->low = entry->high = rounded(metric_.to(query, entry->reference));
    }
    std::sort(list, list + sizes_[query], [](const Entry& a, const Entry& b) {
      return a.high < b.high || (a.high == b.high && a.reference < b.reference);
    });
    sizes_[query] = count_;
    tighten(query);
  }

  const Metric& metric_;
  Index count_, room_;
  Memory storage_;
  Entry* entries_;
  std::vector<Index> sizes_;
  std::vector<double> limits_;
};

}  // namespace viewfold
