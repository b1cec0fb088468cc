// Random numbers, tensors and attributes, which favour the values at which code tends to break.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::fuzz {

inline constexpr DType kDTypes[] = {
    DType::kFloat32, DType::kInt32,     DType::kInt64,      DType::kString,
    DType::kBool,    DType::kFloat64,   DType::kFloat16,    DType::kBFloat16,
    DType::kInt8,    DType::kInt16,     DType::kUInt8,      DType::kUInt16,
    DType::kUInt32,  DType::kComplex64, DType::kComplex128, DType::kUInt64};

inline constexpr int64_t kEdgeIntegers[] = {0,
                                            -1,
                                            -2,
                                            127,
                                            128,
                                            255,
                                            256,
                                            32767,
                                            65536,
                                            1 << 20,
                                            1 << 24,
                                            1 << 30,
                                            INT32_MAX - 1,
                                            INT32_MAX,
                                            INT32_MIN,
                                            -INT32_MAX,
                                            1LL << 31,
                                            (1LL << 32) + 1,
                                            1LL << 32,
                                            1LL << 40,
                                            1LL << 55,
                                            1LL << 56,
                                            1LL << 62,
                                            INT64_MAX,
                                            INT64_MAX - 1,
                                            INT64_MIN,
                                            -INT64_MAX,
                                            -(1LL << 62)};

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  // In [0, count), or 0 if there is no such number.
  int Below(int64_t count) { return count > 0 ? static_cast<int>(engine_() % count) : 0; }
  bool OneIn(int count) { return Below(count) == 0; }
  // There must be one.
  template <typename Range>
  decltype(auto) Pick(Range&& choices) {
    return choices[Below(static_cast<int64_t>(std::size(choices)))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(static_cast<int64_t>(choices.size()))];
  }

  int64_t Integer();
  int64_t Near(int64_t value);
  int64_t Dimension();
  double Real();
  std::string Text();
  // Any dtype if `allowed` holds none for tensors.
  DType DTypeIn(internal::DTypeSet allowed);

 private:
  std::mt19937 engine_;
};

// A tensor in the form that is easy to change. Its last value stands for all that are not listed,
// so its size costs nothing.
struct LooseTensor {
  static LooseTensor From(const proto::TensorProto& message);
  // One that might serve as an axis or a shape, if `is_small`.
  static LooseTensor Random(Dice& dice, DType dtype, bool is_small);
  void To(proto::TensorProto& message) const;

  // Lists random values for the first elements.
  void Fill(Dice& dice);
  void ChangeAValue(Dice& dice);

  DType dtype = DType::kFloat32;
  std::vector<int64_t> dims = {};
  std::vector<long double> numbers = {};  // which hold every int64
  std::vector<std::string> texts = {};
};

void ChangeDims(Dice& dice, std::vector<int64_t>& dims);
void SetShape(const std::vector<int64_t>& dims, proto::TensorShapeProto& message);
std::vector<int64_t> DimsOf(const proto::TensorShapeProto& message);

// A value of the attribute's kind. One that names a function names none yet.
proto::AttrValue RandomAttr(Dice& dice, const internal::AttrSpec& spec);
void ChangeAttr(Dice& dice, proto::AttrValue& value);

}  // namespace tracefn::fuzz
