#include "tracefn/ops/list/item_store.h"

#include <random>

#include "tracefn/ops/list/list_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

Item ItemOf(const Array& array) { return {&array.shape(), array.data()}; }

void ExpectHolds(const ItemStore& store, const std::vector<Array>& expected) {
  ASSERT_EQ(store.size(), std::ssize(expected));
  for (int i = 0; i < store.size(); ++i) {
    const Item item = store.Find(i);
    ASSERT_EQ(item.shape != nullptr, static_cast<bool>(expected[i])) << "item " << i;
    if (item.shape == nullptr) continue;
    ASSERT_TRUE(Matches(Array::Borrow(store.dtype(), *item.shape, item.elements), expected[i]));
  }
}

TEST(ItemStore, ActsAsAVectorOfArraysAndItsCopiesStayApart) {
  for (const DType dtype : {DType::kInt32, DType::kString}) {
    std::mt19937 random(1);
    std::vector<std::pair<ItemStore, std::vector<Array>>> versions;
    ItemStore store(dtype, {kUnknown}, 0);
    std::vector<Array> model;
    for (int step = 0; step < 600; ++step) {
      if (random() % 5 == 0 || model.empty()) {
        model.resize(random() % 2 == 0 || model.empty() ? random() % 12 : model.size() - 1);
        store.Resize(std::ssize(model));
      } else {
        const size_t index = random() % model.size();
        const Shape shape = {random() % 4 == 0 ? step % 3 : 2};
        model[index] = RandomArray(DType::kInt32, shape, step, 0, 1000);
        if (dtype == DType::kString) {
          model[index] = Array(dtype, shape);
          std::ranges::fill(model[index].mutable_elements<std::string>(), std::string(step, 'a'));
        }
        ASSERT_TRUE(store.Set(static_cast<int64_t>(index), ItemOf(model[index])).ok());
      }
      ExpectHolds(store, model);
      if (step % 20 == 0) versions.emplace_back(store, model);
    }
    for (const auto& [copy, expected] : versions) ExpectHolds(copy, expected);
  }
}

TEST(ItemStore, EqualItemsLieInOneBlockThatDoesNotMove) {
  const Array item = Parse("float32 [1, 2, 3]");
  ItemStore store(DType::kFloat32, Shape::UnknownRank(), 100);
  ASSERT_TRUE(store.Set(99, ItemOf(item)).ok());
  const void* const last = store.Find(99).elements;
  EXPECT_EQ(store.AsBlock().shape, nullptr);
  for (int i = 0; i < 99; ++i) ASSERT_TRUE(store.Set(i, ItemOf(item)).ok());
  EXPECT_EQ(Advance(DType::kFloat32, store.AsBlock().elements, int64_t{99} * 3), last);
}

TEST(ItemStore, StoresThatAreUsedAgainStayApart) {
  std::mt19937 random(2);
  std::vector<ItemStore> stores(3, ItemStore(DType::kInt32, {kUnknown}, 0));
  std::vector<std::vector<Array>> models(stores.size());
  for (int step = 0; step < 3000; ++step) {
    const size_t one = random() % stores.size();
    const size_t other = (one + 1 + random() % 2) % stores.size();
    std::vector<Array>& model = models[one];
    const auto action = random() % 10;
    if (action == 0) {
      model = std::vector<Array>(random() % 9);
      stores[one].Clear();
      stores[one].Restart(DType::kInt32, {kUnknown}, std::ssize(model));
    } else if (action == 1) {
      model = models[other];
      stores[one].Clear();
      stores[one].Share(stores[other]);
    } else {
      if (action < 5 || model.empty()) model.emplace_back();
      stores[one].Resize(std::ssize(model));
      const size_t index = action < 5 ? model.size() - 1 : random() % model.size();
      model[index] = RandomArray(DType::kInt32, {1 + step / 100 % 3}, step, 0, 1000);
      ASSERT_TRUE(stores[one].Set(static_cast<int64_t>(index), ItemOf(model[index])).ok());
    }
    for (size_t i = 0; i < stores.size(); ++i) ExpectHolds(stores[i], models[i]);
  }
}

TEST(ItemStore, CopiesThatOnlyAppendShareTheirBlock) {
  const Array one = Parse("float32 [1]");
  const Array two = Parse("float32 [2]");
  ItemStore first(DType::kFloat32, {1}, 2);
  ASSERT_TRUE(first.Set(0, ItemOf(one)).ok());
  ItemStore second = first;
  ItemStore rival = first;
  ASSERT_TRUE(second.Set(1, ItemOf(one)).ok());
  ASSERT_TRUE(rival.Set(1, ItemOf(two)).ok());
  EXPECT_EQ(second.Find(0).elements, first.Find(0).elements);
  ExpectHolds(first, {one, Array()});
  ExpectHolds(second, {one, one});
  ExpectHolds(rival, {one, two});
}

TEST(ItemStore, AFarItemOfAHugeListTakesLittleMemory) {
  const Array item = RandomArray(DType::kFloat32, {10'000}, 1);
  ItemStore store(DType::kFloat32, Shape::UnknownRank(), 2'000'000'000);
  ASSERT_TRUE(store.Set(1'999'999'999, ItemOf(item)).ok());
  EXPECT_TRUE(
      Matches(Array::Borrow(item.dtype(), item.shape(), store.Find(1'999'999'999).elements), item));
}

TEST(TensorList, ChangesInPlaceOnlyThroughItsSoleHandle) {
  const auto object = [](const Array& list) { return list.elements<Handle>()[0].get(); };
  const auto set = [](const Array& list, uint64_t last_uses) {
    return RunEager(kTensorListSetItem, {}, Arrays{list, Parse("int32 0"), Parse("int32 5")},
                    {.last_uses = last_uses})
        .value()[0];
  };
  const Array list =
      RunEager(kTensorListFromTensor, {}, Arrays{Parse("int32 [1]"), Parse("int32 -1")}).value()[0];
  const Object* const original = object(list);
  EXPECT_NE(object(set(list, 0)), original);
  EXPECT_NE(object(set(list.Clone(), 1)), original);
  EXPECT_EQ(object(set(list, 1)), original);
}

TEST(TensorList, ListsNestOnlySoDeep) {
  const Attrs attrs = {{"element_dtype", DType::kVariant}};
  const Array empty =
      RunEager(kEmptyTensorList, attrs, Arrays{Parse("int32 -1"), Parse("int32 -1")}).value()[0];
  absl::StatusOr<Arrays> nested = Arrays{empty};
  for (int depth = 0; depth < 1000 && nested.ok(); ++depth) {
    nested = depth % 2 == 0 ? RunEager(kTensorListPushBack, {}, Arrays{empty, (*nested)[0]})
                            : RunEager(kOptionalFromValue, {}, *nested);
  }
  EXPECT_TRUE(FailsWith(nested.status(), "nest deeper than the limit of 100"));
}

}  // namespace
}  // namespace tracefn::internal
