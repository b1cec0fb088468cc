#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

class Views final : public Kernel {
 public:
  explicit Views(std::vector<OutputView> views) : Kernel({}), views_(std::move(views)) {}

  absl::Status Run(const RunArgs&) const override { return Internal("a view cannot be run"); }
  std::span<const OutputView> views() const override { return views_; }

 private:
  std::vector<OutputView> views_;
};

}  // namespace

KernelPtr MakeViews(std::vector<OutputView> views) {
  return std::make_unique<Views>(std::move(views));
}

}  // namespace tracefn::internal
