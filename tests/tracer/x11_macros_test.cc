// The public headers must compile after X11's, and leave its macros as they were.
#define Always 2
#define Bool int
#define Complex 0
#define False 0
#define None 0L
#define Status int
#define Success 0
#define True 1
#define Above 0
#define Below 1
#define Convex 2
#define DestroyAll 0
#define Unsorted 0

#include "tracefn/tracefn.h"

#if defined(GOOGLE_PROTOBUF_VERSION) || defined(ABSL_BASE_CONFIG_H_) || defined(HWY_MAJOR) || \
    (defined(FMT_FORMAT_H_) && FMT_VERSION < 110000)  // later ones have fmt::format only there
#error "tracefn.h includes a heavy header"
#endif

#include "tracefn/proto.h"

static_assert(std::is_same_v<Status, Bool> &&
              Always + True + Complex + False + None + Success == 3);

namespace {

int NegateInARunner(int x) {
  const auto f = tracefn::function([](const tracefn::Tensor& value) { return -value; });
  tracefn::Runner runner(f.get_concrete_function(x));
  runner.bind_input(tracefn::constant(x));
  runner.run().throw_if_error();
  return runner.output().item<int>();
}

}  // namespace

#undef Bool
#undef None
#include <gtest/gtest.h>

TEST(X11Macros, DoNotHinderAProgram) { EXPECT_EQ(NegateInARunner(3), -3); }
