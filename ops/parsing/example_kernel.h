// Turns a batch of tf.Example records into dense, sparse and ragged tensors.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// A feature to extract, and the inputs and outputs of the op that belong to it.
struct FeatureSpec {
  enum Layout {
    kFixed,   // the same number of values in each record, or else the default
    kPadded,  // any number of rows, padded with the default to the longest
    kSparse,
    kRagged,
  };

  Layout layout;
  DType dtype;
  int values_output;
  std::string key = {};

  // Dense features: a record's shape, without the first dimension of a padded one.
  Shape shape = {};
  int default_input = -1;
  bool has_default = false;

  int indices_output = -1;  // or the row splits'
  int shape_output = -1;
  DType splits_dtype = DType::kInvalid;
};

struct ExampleBatch {
  Shape shape;           // of input 0: a scalar's or a vector's
  int names_input = -1;  // has a name for each record, to show in errors
};

KernelPtr MakeExampleKernel(const ExampleBatch& batch, std::vector<FeatureSpec> features);

}  // namespace tracefn::internal
