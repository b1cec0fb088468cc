// The places where a random op may get its stream. `Check` looks at the inputs that follow the
// shape, and `Take` gives the stream for one call's `count` elements.
#pragma once

#include <atomic>
#include <memory>

#include "tracefn/ops/random/distributions.h"
#include "tracefn/ops/random/streams.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {

// TensorFlow's numbers for the algorithms.
inline constexpr int32_t kPhiloxAlgorithm = 1;
inline constexpr int32_t kAutoSelectAlgorithm = 3;

inline absl::Status CheckAlgorithm(int32_t algorithm) {
  if (algorithm == kPhiloxAlgorithm || algorithm == kAutoSelectAlgorithm) return absl::OkStatus();
  return InvalidArgument("Unsupported algorithm id: {}; only Philox (1) is supported", algorithm);
}

inline absl::Status CheckSeedShape(const Shape& shape) {
  if (Compatible(shape, {2})) return absl::OkStatus();
  return InvalidArgument("seed must have shape [2], not {}", shape);
}

// A stateless op's seed is scrambled under a fixed key, so that close seeds give unrelated streams.
inline Philox StreamOfSeed(DType dtype, const void* seed) {
  const auto part = [&](int i) {
    return static_cast<uint64_t>(dtype == DType::kInt32 ? static_cast<const int32_t*>(seed)[i]
                                                        : static_cast<const int64_t*>(seed)[i]);
  };
  const Philox::Block mixed = Philox{0x02461e293ec8f720, part(0), part(1)}.Generate();
  return {Philox::Join(mixed[0], mixed[1]), 0, Philox::Join(mixed[2], mixed[3])};
}

class FromNodeState {
 public:
  static absl::Status Check(const InferContext& /*context*/) { return absl::OkStatus(); }

  explicit FromNodeState(const PrepareContext& context)
      : start_{static_cast<uint64_t>(context.attr<int64_t>("seed")), 0,
               static_cast<uint64_t>(context.attr<int64_t>("seed2"))},
        place_(context.state().GetOrMake<Place>()) {}

  absl::StatusOr<Philox> Take(const RunArgs& /*args*/, uint64_t count) const {
    if (start_.key == 0 && start_.counter_high == 0) return FreshStream();
    if (const uint64_t epoch = SeedEpoch(); place_->epoch.exchange(epoch) != epoch)
      place_->used = 0;
    return start_.Skipped(place_->used.fetch_add(count * kBlocksReservedPerElement));
  }

 private:
  struct Place {
    std::atomic<uint64_t> epoch = SeedEpoch();
    std::atomic<uint64_t> used = 0;
  };

  Philox start_;
  std::shared_ptr<Place> place_;
};

class FromProcess {
 public:
  static absl::Status Check(const InferContext& /*context*/) { return absl::OkStatus(); }

  explicit FromProcess(const PrepareContext& context)
      : has_op_seed_(context.attr<int64_t>("seed") != 0),
        op_seed_(context.attr<int64_t>("seed2")) {}

  absl::StatusOr<Philox> Take(const RunArgs& /*args*/, uint64_t count) const {
    return has_op_seed_ ? TakeFromStream(op_seed_, count * kBlocksReservedPerElement)
                        : NextStream();
  }

 private:
  bool has_op_seed_;
  int64_t op_seed_;
};

template <int kInput>
class FromSeedAt {
 public:
  static absl::Status Check(const InferContext& context) {
    return CheckSeedShape(context.shape(kInput));
  }

  explicit FromSeedAt(const PrepareContext& context) : dtype_(context.dtype(kInput)) {}

  absl::StatusOr<Philox> Take(const RunArgs& args, uint64_t /*count*/) const {
    return StreamOfSeed(dtype_, args.inputs[kInput]);
  }

 private:
  DType dtype_;
};

using FromSeed = FromSeedAt<1>;

class FromKeyAndCounter {
 public:
  static absl::Status Check(const InferContext& context) {
    if (!Compatible(context.shape(1), {1})) {
      return InvalidArgument("key must have shape [1], not {}", context.shape(1));
    }
    const Shape& counter = context.shape(2);
    RETURN_IF_ERROR(CheckRank(counter, 1, "counter"));
    if (counter.is_static() && counter[0] < 2) {
      return InvalidArgument("counter must have at least 2 elements, but has shape {}", counter);
    }
    return CheckRank(context.shape(3), 0, "alg");
  }

  explicit FromKeyAndCounter(const PrepareContext& /*context*/) {}

  static absl::StatusOr<Philox> Take(const RunArgs& args, uint64_t /*count*/) {
    RETURN_IF_ERROR(CheckAlgorithm(*args.in<int32_t>(3)));
    return Philox{*args.in<uint64_t>(1), args.in<uint64_t>(2)[0], args.in<uint64_t>(2)[1]};
  }
};

}  // namespace tracefn::internal
