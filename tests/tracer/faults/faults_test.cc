// A program of its own, since it replaces operator new.
#include "tracefn/tests/tracer/faults/faults.h"

#include <fcntl.h>

#include <array>
#include <atomic>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/watch.h"
#include "tracefn/tests/support/failing_allocator.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

// Its watch is always due, so each check point calls this.
void CancelInTurn(internal::Watch::Cause) {
  if (--until_fault <= 0) throw CancelledError("cancelled");
}

class Waiting {
 public:
  Waiting(Fault kind, int64_t count) {
    until_fault = count;
    fault = kind;
    if (kind == Fault::kCancellation) internal::current_watch = &watch_;
  }
  Waiting(const Waiting&) = delete;
  ~Waiting() {
    fault = Fault::kNone;
    internal::current_watch = nullptr;
  }

 private:
  const std::atomic<bool> is_due_ = true;
  const internal::Watch watch_ = {.cancelled = &is_due_, .raise = CancelInTurn};
};

bool AttemptWith(Fault kind, int64_t count, const Allowances& allowed,
                 const std::function<void()>& action) {
  // These empty the thread's cache of small blocks, which would hide allocations.
  std::array<internal::Array, 64> small;
  for (internal::Array& array : small) array = internal::Array(DType::kBool, {});
  try {
    const Waiting waiting(kind, count);
    action();
    return true;
  } catch (const Error& error) {
    EXPECT_LE(until_fault, 0) << error.what();
    EXPECT_EQ(error.code(),
              kind == Fault::kCancellation ? ErrorCode::kCancelled : ErrorCode::kResourceExhausted)
        << error.what();
    EXPECT_THAT(error.what(), HasSubstr(kind == Fault::kCancellation ? "cancelled" : "memory"));
  } catch (const std::bad_alloc&) {
    EXPECT_TRUE(allowed.bad_alloc) << "std::bad_alloc escapes";
  }
  return false;
}

int64_t LiveResources() {
  int64_t count = live_blocks;
  for (int descriptor = 0; descriptor < 16; ++descriptor) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

// Caches fill and statics are made, but only a leak grows each time.
bool Leaks(const std::function<void()>& run, const Allowances& allowed) {
  const size_t string_bytes = malloc_usable_size(std::make_unique<std::string>().get());
  for (int tries = 0; tries < 100; ++tries) {
    const int64_t before = LiveResources();
    const int64_t bytes_before = live_bytes;
    run();
    if (allowed.unknown_field_leak && LiveResources() == before + 1 &&
        std::cmp_equal(live_bytes - bytes_before, string_bytes))
      return false;
    if (LiveResources() <= before || testing::Test::HasFailure()) return false;
  }
  return true;
}

}  // namespace

void WithEachFault(const std::function<void(const Attempt&)>& scenario, const Allowances& allowed) {
  for (const auto& [kind, name] : {std::pair(Fault::kOneAllocation, "failing only allocation"),
                                   {Fault::kAllAllocations, "failing from allocation"},
                                   {Fault::kCancellation, "cancelling at check point"}}) {
    bool has_struck = true;
    int64_t count = 0;
    while (has_struck) {
      SCOPED_TRACE(fmt::format("{} {}", name, ++count));
      const Attempt attempt = [&, kind = kind](const std::function<void()>& action) {
        const bool succeeded = AttemptWith(kind, count, allowed, action);
        has_struck = until_fault <= 0;
        return succeeded;
      };
      const auto run = [&] { EXPECT_NO_THROW(scenario(attempt)); };
      EXPECT_FALSE(Leaks(run, allowed));
      if (testing::Test::HasFailure()) return;
    }
  }
}

namespace {

TEST(Faults, StrikeEachAllocationAndCheckPoint) {
  std::string reached;
  reached.reserve(100);
  WithEachFault(
      [&](const Attempt& attempt) {
        attempt([&] {
          const std::vector<int> first(1);
          reached += 'a';
          const std::vector<int> second(1);
          reached += 'b';
          internal::CheckInterrupt();
          reached += 'c';
        });
        reached += ' ';
      },
      {.bad_alloc = true});
  EXPECT_THAT(reached, testing::EndsWith(" a abc  a abc ab abc "));
}

TEST(Faults, ALeakIsNoticed) {
  std::vector<std::unique_ptr<int>> kept;
  EXPECT_TRUE(Leaks([&] { kept.push_back(std::make_unique<int>()); }, {}));
}

}  // namespace
}  // namespace tracefn::test
