// Changes a case of the graph fuzzer: see tests/support/fuzz_seeds.h.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tests/fuzz/edge_values.h"

namespace tracefn::fuzz {

// A case may have a node of this name, which runs once before anything is compiled.
inline constexpr char kSetUpNode[] = "set_up";

struct NamedTensor {
  std::string name;  // as an input spells it
  DType dtype = DType::kInvalid;
};

// The nodes of a graph, or of one of its functions. Nothing about them need be valid.
class GraphEditor {
 public:
  GraphEditor(Dice& dice, proto::GraphDef& graph, proto::FunctionDef* function = nullptr);

  Dice& dice() const { return dice_; }
  proto::GraphDef& graph() const { return graph_; }
  proto::FunctionDef* function() const { return function_; }
  google::protobuf::RepeatedPtrField<proto::NodeDef>& nodes() const { return nodes_; }

  // A node with the attribute `value`, or one with inputs. Null if there is none.
  proto::NodeDef* PickLeaf() const;
  proto::NodeDef* PickOperation() const;
  // Of that dtype, or with kInvalid, of any.
  std::optional<NamedTensor> PickTensor(DType dtype = DType::kInvalid) const;

  DType DTypeOf(const std::string& tensor) const;
  const std::vector<NamedTensor>& OutputsOf(const proto::NodeDef& node) const;

  std::string NewName() const;
  proto::NodeDef& Add(std::string_view op, const std::vector<std::string>& inputs,
                      const internal::Attrs& attrs = {});
  // These give a tensor. Outside a function, a leaf may be a placeholder.
  std::string Emit(std::string_view op, const std::vector<std::string>& inputs,
                   const internal::Attrs& attrs = {});
  std::string AddLeaf(const LooseTensor& value, bool is_constant = true);
  // Works out the node's outputs anew, after a change to it.
  const std::vector<NamedTensor>& Describe(const proto::NodeDef& node);

  // Makes the first `readers` nodes, and the results, read `to` in place of `from`.
  void Redirect(const std::string& from, const std::string& to, int readers);
  // Makes sure that the node runs.
  void Keep(const proto::NodeDef& node);
  // The node of that name, which is added if need be.
  proto::NodeDef& Sink(const std::string& name);

 private:
  Dice& dice_;
  proto::GraphDef& graph_;
  proto::FunctionDef* function_;
  google::protobuf::RepeatedPtrField<proto::NodeDef>& nodes_;
  std::vector<NamedTensor> tensors_;
  std::map<std::string, std::vector<NamedTensor>> outputs_;  // by node
};

// Each puts one node into a construct of control flow, or a leaf into a resource.
void WrapInFunction(GraphEditor& editor);
void WrapInFrame(GraphEditor& editor);
void WrapInVariable(GraphEditor& editor);

// A handle to a new variable, table or list.
std::string AddHandle(GraphEditor& editor, std::string_view reader, DType dtype);

// As Target::mutate.
std::string MutateGraph(std::string_view input, std::string_view other, uint32_t seed);

}  // namespace tracefn::fuzz
