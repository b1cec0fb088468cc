#include "tracefn/tracer/inspect/cpp_calls.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tracer/inspect/cpp_text.h"

namespace tracefn::internal {
namespace {

using Kind = CppOperand::Kind;

// In a call and its options:
//
//   $0, $1   an input, and $L the last     $*   all inputs in braces, and $< all but the last
//   #1       an input that must be a constant number
//   @name    an attribute                  ~    the op's name in lower case
//
// An option that is an attribute is left out if it has the default value, and always if its name is
// a dot. A spelling applies only if it mentions each attribute that is neither implied nor at its
// default. A call that starts with `[]` gives a list.
struct Spelling {
  const char* ops;
  const char* call;
  const char* options = "";
};

constexpr Spelling kSpellings[] = {
    {"Add AddV2", "$0 + $1"},
    {"Sub", "$0 - $1"},
    {"Mul", "$0 * $1"},
    {"RealDiv", "$0 / $1"},
    {"FloorMod", "$0 % $1"},
    {"Less", "$0 < $1"},
    {"LessEqual", "$0 <= $1"},
    {"Greater", "$0 > $1"},
    {"GreaterEqual", "$0 >= $1"},
    {"LogicalAnd BitwiseAnd", "$0 & $1"},
    {"BitwiseXor", "$0 ^ $1"},
    {"Equal", "tf::equal($0, $1)"},
    {"NotEqual", "tf::not_equal($0, $1)"},
    {"Equal", "$0 == $1", ".=@incompatible_shape_error"},
    {"NotEqual", "$0 != $1", ".=@incompatible_shape_error"},
    {"Neg", "-$0"},
    {"LogicalOr BitwiseOr", "$0 | $1"},
    {"LogicalNot", "tf::logical_not($0)"},
    {"FloorDiv", "tf::math::floordiv($0, $1)"},
    {"DivNoNan", "tf::math::divide_no_nan($0, $1)"},
    {"Pow", "tf::pow($0, $1)"},
    {"Maximum", "tf::maximum($0, $1)"},
    {"Minimum", "tf::minimum($0, $1)"},
    {"SquaredDifference", "tf::math::squared_difference($0, $1)"},
    {"AddN", "tf::add_n($*)"},
    {"Abs Acos Asin Atan Cos Cosh Exp Floor Round Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh",
     "tf::~($0)"},
    {"Ceil Erf Erfc Expm1 Log Log1p Reciprocal Rint Rsqrt Softplus Softsign", "tf::math::~($0)"},
    {"Elu Relu Relu6 Selu Softmax", "tf::nn::~($0)"},
    {"IsFinite", "tf::math::is_finite($0)"},
    {"IsInf", "tf::math::is_inf($0)"},
    {"IsNan", "tf::math::is_nan($0)"},
    {"LogSoftmax", "tf::nn::log_softmax($0)"},
    {"LeakyRelu", "tf::nn::leaky_relu($0)", "alpha=@alpha"},
    {"BiasAdd", "tf::nn::bias_add($0, $1)", "data_format=@data_format"},
    {"Cast", "tf::cast($0, @DstT)"},
    {"MatMul", "tf::matmul($0, $1)", "transpose_a=@transpose_a transpose_b=@transpose_b"},
    {"BatchMatMulV2", "tf::matmul($0, $1)", "adjoint_a=@adj_x adjoint_b=@adj_y"},
    {"Conv2D", "tf::nn::conv2d($0, $1, @strides, @padding)",
     "data_format=@data_format dilations=@dilations .=@use_cudnn_on_gpu"},
    {"DepthwiseConv2dNative", "tf::nn::depthwise_conv2d($0, $1, @strides, @padding)",
     "data_format=@data_format dilations=@dilations"},
    {"MaxPool", "tf::nn::max_pool2d($0, @ksize, @strides, @padding)", "data_format=@data_format"},
    {"AvgPool", "tf::nn::avg_pool2d($0, @ksize, @strides, @padding)", "data_format=@data_format"},
    {"Sum", "tf::reduce_sum($0)", "axis=$1 keepdims=@keep_dims"},
    {"All Any Max Mean Min Prod", "tf::reduce_~($0)", "axis=$1 keepdims=@keep_dims"},
    {"ArgMax ArgMin", "tf::~($0)", "axis=#1 output_type=@output_type"},
    {"Cumsum", "tf::cumsum($0)", "axis=#1 exclusive=@exclusive reverse=@reverse"},
    {"Shape Size", "tf::~($0)", "out_type=@out_type"},
    {"Rank", "tf::rank($0)"},
    {"Reshape Tile", "tf::~($0, $1)"},
    {"BroadcastTo", "tf::broadcast_to($0, $1)"},
    {"ExpandDims", "tf::expand_dims($0, $1)"},
    {"Squeeze", "tf::squeeze($0)", "axis=@squeeze_dims"},
    {"Transpose", "tf::transpose($0)", "perm=$1"},
    {"ReverseV2", "tf::reverse($0, $1)"},
    {"ConcatV2", "tf::concat($<, $L)"},
    {"Pack", "tf::stack($*)", "axis=@axis"},
    {"Unpack", "[]tf::unstack($0)", "num=@num axis=@axis"},
    {"Split", "[]tf::split($1, @num_split)", "axis=#0"},
    {"Pad", "tf::pad($0, $1)"},
    {"Slice", "tf::slice($0, $1, $2)"},
    {"StridedSlice", "tf::strided_slice($0, $1, $2)",
     "strides=$3 begin_mask=@begin_mask end_mask=@end_mask ellipsis_mask=@ellipsis_mask "
     "new_axis_mask=@new_axis_mask shrink_axis_mask=@shrink_axis_mask"},
    {"GatherV2", "tf::gather($0, $1)", "axis=#2 batch_dims=@batch_dims"},
    {"GatherNd", "tf::gather_nd($0, $1)"},
    {"SelectV2", "tf::where($0, $1, $2)"},
    {"Where", "tf::where($0)"},
    {"Fill", "tf::fill($0, $1)"},
    {"Range", "tf::range($0, $1, $2)"},
    {"ZerosLike", "tf::zeros_like($0)"},
    {"OnesLike", "tf::ones_like($0)"},
    {"StopGradient", "tf::stop_gradient($0)"},
    {"AsString", "tf::as_string($0)",
     "precision=@precision scientific=@scientific shortest=@shortest width=@width fill=@fill"},
    {"StringJoin", "tf::strings::join($*)", "separator=@separator"},
    {"StringLength", "tf::strings::length($0)", "unit=@unit"},
    {"StringLower", "tf::strings::lower($0)", "encoding=@encoding"},
    {"StringUpper", "tf::strings::upper($0)", "encoding=@encoding"},
    {"StringStrip", "tf::strings::strip($0)"},
    {"StringToNumber", "tf::strings::to_number($0)", "out_type=@out_type"},
    {"StringToHashBucketFast", "tf::strings::to_hash_bucket_fast($0, @num_buckets)"},
    {"Substr", "tf::strings::substr($0, $1, $2)", "unit=@unit"},
    {"StaticRegexReplace", "tf::strings::regex_replace($0, @pattern, @rewrite)",
     "replace_global=@replace_global"},
    {"ReadVariableOp", "$0.read_value()", ".=@dtype"},
    {"AssignVariableOp", "$0.assign($1)", ".=@validate_shape"},
    {"AssignAddVariableOp", "$0.assign_add($1)"},
    {"AssignSubVariableOp", "$0.assign_sub($1)"},
    {"ResourceGather", "tf::gather($0, $1)", ".=@dtype .=@validate_indices"},
    {"ResourceScatterAdd", "$0.scatter_add($1, $2)"},
    {"ResourceScatterSub", "$0.scatter_sub($1, $2)"},
    {"ResourceScatterUpdate", "$0.scatter_update($1, $2)"},
};

class Speller {
 public:
  Speller(const Node& node, std::span<const CppOperand> inputs) : node_(node), inputs_(inputs) {
    const Signature& signature = node.op().signature();
    std::set<std::string_view> implied;
    const bool has_lists = std::ranges::count(signature.inputs, true, &ArgSpec::is_list) > 1;
    const int count = static_cast<int>(inputs.size());
    for (int i = 0; i < count; ++i) {
      const ArgSpec& argument = signature.InputAt(i, count, node.attrs());
      if (argument.is_list && has_lists) continue;
      for (const int attr : {argument.type_attr, argument.count_attr}) {
        if (attr >= 0) implied.insert(signature.attrs[attr].name);
      }
    }
    for (const Attr& attr : node.attrs()) {
      const auto spec = std::ranges::find(signature.attrs, attr.name, &AttrSpec::name);
      const bool is_default = spec != signature.attrs.end() && spec->default_value &&
                              CppAttr(*spec->default_value) == CppAttr(attr.value);
      if (!is_default && !implied.contains(attr.name) && !attr.name.starts_with('_')) {
        stated_.insert(attr.name);
      }
    }
  }

  std::optional<CppCall> Try(std::string_view call, std::string_view options) {
    const bool gives_list = call.starts_with("[]");
    call.remove_prefix(gives_list ? 2 : 0);
    is_operator_ = !call.ends_with(')');
    unmentioned_ = stated_;
    suits_ = SuitsInputs();
    std::string text = Expand(call);
    std::vector<std::string> given;
    const std::vector<std::string> listed = absl::StrSplit(ToAbsl(options), ' ', absl::SkipEmpty());
    for (const std::string& option : listed) {
      const std::string name = option.substr(0, option.find('='));
      const std::string value = option.substr(name.size() + 1);
      if (name == ".") {
        unmentioned_.erase(value.substr(1));
      } else if (value[0] != '@' || stated_.contains(value.substr(1))) {
        given.push_back(fmt::format(".{} = {}", name, Expand(value)));
      }
    }
    if (!suits_ || !unmentioned_.empty()) return std::nullopt;
    if (!given.empty()) text.insert(text.size() - 1, ", {" + absl::StrJoin(given, ", ") + "}");
    return CppCall{std::move(text), gives_list};
  }

  CppCall RawOp() const {
    std::vector<std::string> attrs;
    attrs.reserve(stated_.size());
    for (const std::string& name : stated_) {
      attrs.push_back(
          fmt::format("{{{}, {}}}", CppString(name), CppAttr(*node_.attrs().Find(name))));
    }
    return {fmt::format("tf::raw_op({}, {}{})", CppString(node_.op().name), List(inputs_),
                        attrs.empty() ? "" : ", {" + absl::StrJoin(attrs, ", ") + "}"),
            node_.num_outputs() > 1};
  }

 private:
  static std::string List(std::span<const CppOperand> items) {
    std::string text;
    for (const CppOperand& item : items) text += (text.empty() ? "" : ", ") + item.text;
    return '{' + text + '}';
  }

  bool SuitsInputs() const {
    if (inputs_.empty()) return false;
    const DType dtype = node_.input(0).dtype();
    if (dtype == DType::kResource) return inputs_[0].kind == Kind::kVariable;
    // Where the operator would cast integers, the op does not.
    return dtype != DType::kVariant &&
           (node_.op().name != "RealDiv" || !kIntegerTypes.contains(dtype));
  }

  std::string Input(size_t index) const {
    const CppOperand& input = inputs_[index];
    if (!is_operator_) return input.text;
    // An operator takes no braces, and needs a tensor on one side.
    const bool has_only_numbers =
        std::ranges::count(inputs_, Kind::kNumber, &CppOperand::kind) == std::ssize(inputs_);
    return input.kind == Kind::kList || (has_only_numbers && index == 0) ? input.AsTensor()
                                                                         : input.text;
  }

  std::string Number(size_t index) {
    const Array& value = node_.input(static_cast<int>(index)).constant();
    suits_ = suits_ && value && value.shape().rank() == 0 && kIndexTypes.contains(value.dtype());
    return suits_ ? CppAttr(ReadIndices(value)[0]) : "";
  }

  std::string Expand(std::string_view pattern) {
    std::string text;
    for (size_t i = 0; i < pattern.size() && suits_; ++i) {
      if (pattern[i] == '~') {
        text += absl::AsciiStrToLower(ToAbsl(node_.op().name));
      } else if (pattern[i] == '#') {
        text += Number(pattern[++i] - '0');
      } else if (pattern[i] == '@') {
        const std::string name(pattern.substr(i + 1, pattern.find_first_of(",)", i) - i - 1));
        const AttrValue* value = FindAttr(node_.op(), node_.attrs(), name);
        suits_ = value != nullptr;
        text += suits_ ? CppAttr(*value) : "";
        unmentioned_.erase(name);
        i += name.size();
      } else if (pattern[i] != '$') {
        text += pattern[i];
      } else if (const char which = pattern[++i]; which == '*' || which == '<') {
        text += List(inputs_.first(inputs_.size() - (which == '<' ? 1 : 0)));
      } else {
        text += Input(which == 'L' ? inputs_.size() - 1 : static_cast<size_t>(which - '0'));
      }
    }
    return text;
  }

  const Node& node_;
  const std::span<const CppOperand> inputs_;
  std::set<std::string> stated_;  // the attributes that are neither implied nor at their defaults

  // Of the spelling that is being tried.
  std::set<std::string> unmentioned_;
  bool is_operator_ = false;
  bool suits_ = true;
};

}  // namespace

std::string CppOperand::AsTensor() const {
  if (kind == Kind::kTensor) return text;
  return kind == Kind::kVariable ? text + ".read_value()" : "tf::constant(" + text + ")";
}

CppCall SpellCall(const Node& node, std::span<const CppOperand> inputs) {
  Speller speller(node, inputs);
  if (node.op().signature().open != nullptr) return speller.RawOp();
  const std::string word = fmt::format(" {} ", node.op().name);
  for (const Spelling& spelling : kSpellings) {
    if ((' ' + std::string(spelling.ops) + ' ').find(word) == std::string::npos) continue;
    if (auto call = speller.Try(spelling.call, spelling.options)) return *std::move(call);
  }
  return speller.RawOp();
}

}  // namespace tracefn::internal
