// Ragged ops against the same ones on plain nested vectors, with seeded random rows.
#include <algorithm>
#include <climits>
#include <optional>
#include <random>

#include "tracefn/tests/tracer/ragged/texts.h"

namespace tracefn::test {
namespace {

// A number, or a list.
struct Tree {
  std::optional<int> number = {};
  std::vector<Tree> items = {};

  int size() const { return static_cast<int>(items.size()); }
};

template <typename F>
Tree MapItems(const Tree& tree, const F& map) {
  Tree mapped;
  for (int i = 0; i < tree.size(); ++i) mapped.items.push_back(map(tree.items[i], i));
  return mapped;
}

using Pairwise = std::function<Tree(const Tree&, const Tree&)>;

// Applies `op` to corresponding lists along `axis`.
Tree Along(int axis, const Tree& a, const Tree& b, const Pairwise& op) {
  if (axis == 0) return op(a, b);
  return MapItems(a,
                  [&](const Tree& item, int i) { return Along(axis - 1, item, b.items[i], op); });
}
Tree Along(int axis, const Tree& tree, const std::function<Tree(const Tree&)>& op) {
  return Along(axis, tree, tree, [&](const Tree& list, const Tree&) { return op(list); });
}

Tree Joined(const Tree& a, const Tree& b) {
  Tree joined = a;
  joined.items.insert(joined.items.end(), b.items.begin(), b.items.end());
  return joined;
}

// Items at the same place combine, and the longer list keeps its rest.
Tree Combined(const Tree& a, const Tree& b, int (*op)(int, int)) {
  if (a.number) return {op(*a.number, *b.number)};
  return MapItems(a.size() > b.size() ? a : b, [&](const Tree& item, int i) {
    return i < std::min(a.size(), b.size()) ? Combined(a.items[i], b.items[i], op) : item;
  });
}

struct Bounds {
  std::optional<int> start;
  std::optional<int> stop;
  int step;

  Slice slice() const {
    return {start ? Slice::Bound(*start) : none, stop ? Slice::Bound(*stop) : none, step};
  }

  Tree Of(const Tree& list) const {
    const int lowest = step > 0 ? 0 : -1;
    const int highest = list.size() + lowest;
    const auto place = [&](int at) {
      return std::clamp(at < 0 ? at + list.size() : at, lowest, highest);
    };
    const int end = stop ? place(*stop) : step > 0 ? highest : lowest;
    Tree kept;
    for (int i = start      ? place(*start)
                 : step > 0 ? lowest
                            : highest;
         step > 0 ? i < end : i > end; i += step) {
      kept.items.push_back(list.items[i]);
    }
    return kept;
  }
};

// Through the plainest factory, so that little that is tested helps to make it.
MaybeRagged ToRagged(const Tree& tree, int rank) {
  std::vector<const Tree*> level;
  level.reserve(tree.items.size());
  for (const Tree& item : tree.items) level.push_back(&item);
  std::vector<std::vector<int64_t>> nested_splits;
  for (int depth = 1; depth < rank; ++depth) {
    std::vector<int64_t>& splits = nested_splits.emplace_back(1, 0);
    std::vector<const Tree*> next;
    for (const Tree* row : level) {
      for (const Tree& item : row->items) next.push_back(&item);
      splits.push_back(std::ssize(next));
    }
    level = next;
  }
  std::vector<int> values;
  values.reserve(level.size());
  for (const Tree* leaf : level) values.push_back(*leaf->number);
  if (rank == 1) return MaybeRagged(constant(values));
  return RaggedTensor::from_nested_row_splits(values, nested_splits, {.validate = false});
}

std::string TextOf(const Tree& tree, int rank) { return to_string(ToRagged(tree, rank)); }

class NestedLists : public testing::TestWithParam<int> {
 protected:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // Empty lists are common, at every depth.
  Tree Random(int depth) {
    if (depth == 0) return {Below(19) - 9};
    Tree list;
    for (int left = Below(4); left > 0; --left) list.items.push_back(Random(depth - 1));
    return list;
  }

  // Like `tree` above `axis`, and random from there on.
  Tree RandomFrom(int axis, const Tree& tree) {
    return Along(axis, tree, [&](const Tree&) { return Random(rank - axis); });
  }

  void ForEachCase(const std::function<void(const Tree&, const MaybeRagged&, int axis)>& check) {
    for (int round = 0; round < 12; ++round) {
      const Tree tree = round == 0 ? Tree() : Random(rank);
      MaybeRagged value = ToRagged(tree, rank);
      if (round % 4 == 3) value = value.with_row_splits_dtype(int32);
      for (int axis = 0; axis < rank; ++axis) {
        SCOPED_TRACE(fmt::format("{} along axis {}", value, axis));
        check(tree, value, axis);
      }
    }
  }

  const int rank = GetParam();

 private:
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
};

TEST_P(NestedLists, ConcatAndStack) {
  ForEachCase([&](const Tree& a, const MaybeRagged& value, int axis) {
    const Tree b = RandomFrom(axis, a);
    const Arguments in(value, ToRagged(b, rank));
    const Pairwise thrice = [](const Tree& p, const Tree& q) { return Joined(Joined(p, q), p); };
    EXPECT_PRINTS(in, concat({x, y, x}, axis), TextOf(Along(axis, a, b, thrice), rank));
    const Pairwise pair = [](const Tree& p, const Tree& q) { return Tree{.items = {p, q}}; };
    EXPECT_PRINTS(in, ragged::stack({x, y}, {axis}), TextOf(Along(axis, a, b, pair), rank + 1));
    std::vector<int> multiples(rank, 1);
    multiples[axis] = 2;
    EXPECT_PRINTS(in, tile(x, multiples), TextOf(Along(axis, a, a, Joined), rank));
  });
}

TEST_P(NestedLists, Slices) {
  ForEachCase([&](const Tree& tree, const MaybeRagged& value, int axis) {
    const auto bound = [&] { return Below(3) == 0 ? std::nullopt : std::optional(Below(9) - 4); };
    const Bounds bounds = {bound(), bound(), std::array{1, 1, 2, -1, -2}[Below(5)]};
    const auto at = [&](int place) { return place == axis ? Index(bounds.slice()) : Index(all); };
    const Tree sliced = Along(axis, tree, [&](const Tree& list) { return bounds.Of(list); });
    EXPECT_PRINTS(
        {value}, (axis < 2 ? x[{at(0), at(1)}] : x[{all, all, at(2), axis > 2 ? at(3) : ellipsis}]),
        TextOf(sliced, rank));
    if (axis >= tree.size()) return;
    EXPECT_PRINTS({value}, x[axis - tree.size()], TextOf(tree.items[axis], rank - 1));
  });
}

TEST_P(NestedLists, Reductions) {
  ForEachCase([&](const Tree& tree, const MaybeRagged& value, int axis) {
    const auto reduced = [&](int start, int (*op)(int, int)) {
      const auto fold = [&](const Tree& list) {
        Tree total = axis == rank - 1 ? Tree{start} : Tree();
        for (const Tree& item : list.items) total = Combined(total, item, op);
        return total;
      };
      return TextOf(Along(axis, tree, fold), rank - 1);
    };
    EXPECT_PRINTS({value}, reduce_sum(x, {.axis = axis}),
                  reduced(0, [](int a, int b) { return a + b; }));
    EXPECT_PRINTS({value}, reduce_max(x, {.axis = axis}),
                  reduced(INT_MIN, [](int a, int b) { return std::max(a, b); }));
    const ReduceOptions along = {.axis = axis};
    EXPECT_PRINTS({value}, reduce_mean(x, along),
                  to_string(reduce_sum(value, along) / reduce_sum(ones_like(value), along)));
  });
}

TEST_P(NestedLists, GatherAndMask) {
  ForEachCase([&](const Tree& tree, const MaybeRagged& value, int axis) {
    const Tree picks = Along(axis, tree, [&](const Tree& list) {
      Tree places;
      for (int left = list.size() > 0 ? Below(4) : 0; left > 0; --left) {
        places.items.push_back({Below(list.size())});
      }
      return places;
    });
    const Pairwise pick = [](const Tree& list, const Tree& places) {
      return MapItems(places, [&](const Tree& place, int) { return list.items[*place.number]; });
    };
    EXPECT_PRINTS(Arguments(value, ToRagged(picks, axis + 1)), gather(x, y, {.batch_dims = axis}),
                  TextOf(Along(axis, tree, picks, pick), rank));

    const Tree mask = Along(axis + 1, tree, [&](const Tree&) { return Tree{Below(2)}; });
    const Pairwise keep = [](const Tree& list, const Tree& flags) {
      Tree kept;
      for (int i = 0; i < list.size(); ++i) {
        if (flags.items[i].number == 1) kept.items.push_back(list.items[i]);
      }
      return kept;
    };
    EXPECT_PRINTS(Arguments(value, ToRagged(mask, axis + 1)), ragged::boolean_mask(x, y > 0),
                  TextOf(Along(axis, tree, mask, keep), rank));
  });
}

TEST_P(NestedLists, Broadcasting) {
  ForEachCase([&](const Tree& tree, const MaybeRagged& value, int axis) {
    // A number for each item along the axis, which stretches over the later ones.
    const Tree numbers = Along(axis + 1, tree, [&](const Tree&) { return Random(0); });
    MaybeRagged column = ToRagged(numbers, axis + 1);
    for (int added = axis + 1; added < rank; ++added) column = expand_dims(column, -1);
    const Pairwise minus = [&](const Tree& item, const Tree& number) {
      return Along(rank - axis - 1, item,
                   [&](const Tree& leaf) { return Tree{*number.number - *leaf.number}; });
    };
    EXPECT_PRINTS(Arguments(value, column), y - x,
                  TextOf(Along(axis + 1, tree, numbers, minus), rank));
  });
}

TEST_P(NestedLists, MergedAxesAndRoundTrips) {
  ForEachCase([&](const Tree& tree, const MaybeRagged& value, int axis) {
    if (axis + 1 < rank) {
      const auto merge = [](const Tree& list) {
        Tree merged;
        for (const Tree& item : list.items) merged = Joined(merged, item);
        return merged;
      };
      EXPECT_PRINTS({value}, x.merge_dims(axis, axis + 1),
                    TextOf(Along(axis, tree, merge), rank - 1));
      return;
    }
    const std::string text = to_string(value);
    EXPECT_PRINTS({value},
                  RaggedTensor::from_value_rowids(x.values(), x.value_rowids(), {x.nrows()}), text);
    EXPECT_PRINTS({value}, sparse::to_dense(x.to_sparse()), to_string(value.to_tensor()));
    if (rank > 2) return;
    EXPECT_PRINTS({value}, RaggedTensor::from_tensor(x.to_tensor({99}), {.padding = 99}), text);
    EXPECT_PRINTS({value}, RaggedTensor::from_sparse(x.to_sparse()), text);
    EXPECT_EQ(to_string(ragged::constant(value.to_list<int>())), text);
  });
}

INSTANTIATE_TEST_SUITE_P(OfRank, NestedLists, testing::Values(2, 3, 4));

}  // namespace
}  // namespace tracefn::test
