// Writes SavedModels, which TensorFlow, TensorFlow Serving and tf::load open. See docs/saving.md.
#pragma once

#include <concepts>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/model.h"
#include "tracefn/tracer/module.h"

namespace tracefn {
namespace internal {

template <typename F>
concept ServableFunction = std::same_as<F, ConcreteFunction> || requires(const F& function) {
  { function.get_concrete_function() } -> std::same_as<ConcreteFunction>;
};

}  // namespace internal

namespace saved_model {

// Functions by key: {{"serving_default", f}, {"train", g}}. One by itself is "serving_default".
// Each is a ConcreteFunction, or a tf::function that has an input_signature or no parameters.
class Signatures {
 public:
  struct Entry {
    template <internal::ServableFunction F>
    Entry(std::string its_key, const F& its_function) : key(std::move(its_key)) {
      if constexpr (std::same_as<F, ConcreteFunction>) {
        function = its_function;
      } else {
        function = its_function.get_concrete_function();
      }
    }

    std::string key;
    ConcreteFunction function;
  };

  Signatures() = default;
  Signatures(std::initializer_list<Entry> entries) : entries_(entries) {}
  template <internal::ServableFunction F>
  Signatures(const F& function) : entries_{Entry("serving_default", function)} {}
  template <internal::ServableFunction F>
  Signatures(const std::map<std::string, F>& functions) {
    for (const auto& [key, function] : functions) entries_.emplace_back(key, function);
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

// Saves the module's variables, the functions, and all else that those use. A signature's inputs
// and outputs are named as ConcreteFunction::inputs() and outputs() say.
//
// If it fails or is killed, an earlier save in the folder is whole. Other files there are left
// alone. Throws ValueError for what cannot be a signature, and an OpError for a failed write.
void save(const Module& module, const std::string& export_dir, const Signatures& signatures = {});
// Without a module.
void save(const std::string& export_dir, const Signatures& signatures);

// A loaded model with the values that its variables have now, and its own signatures or these.
void save(const Model& model, const std::string& export_dir);
void save(const Model& model, const std::string& export_dir, const Signatures& signatures);

}  // namespace saved_model
}  // namespace tracefn
