#include <sys/stat.h>

#include <thread>

#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/exec/plan.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::test {
namespace {

namespace fs = std::filesystem;
using internal::kIndexFile;
using internal::kOnlyShard;
using internal::kSavedModels;
using internal::ModelCopy;

const char kProduct[] = "StatefulPartitionedCall_1/StatefulPartitionedCall/product:0";

Model Module() { return load(kSavedModels + "module"); }
Tensor Row() { return constant({{1.0F, 1.0F}}); }
int Calls(const Model& model) { return model.signature()(Row())["calls"].item<int>(); }

std::vector<int64_t> Ids(const Model& vocabulary) {
  return vocabulary.signature()(constant({"two", "six"}))["ids"].to_vector<int64_t>();
}

std::vector<float> LookUp(const ConcreteFunction& lookup) {
  return Floats(lookup({{"ids", {0, 150}}, {"scale", 2}}));
}
const auto kLookedUp = ElementsAre(0.5, 2.25, 600.5, 602.25);

proto::SavedModel MessageOf(const ModelCopy& copy) {
  proto::SavedModel message;
  EXPECT_TRUE(message.ParseFromString(copy.Read("saved_model.pb")));
  return message;
}

TEST(Model, ShowsItsSignatures) {
  const Model model = Module();
  EXPECT_THAT(model.tags(), ElementsAre("serve"));
  EXPECT_THAT(model.signature_keys(), ElementsAre("count", "serving_default"));
  EXPECT_THAT(model.signature().inputs(), ElementsAre(TensorSpec({none, 2}, float32, "x")));
  EXPECT_THAT(model.signature().outputs(), ElementsAre(TensorSpec(TensorShape(), int32, "calls"),
                                                       TensorSpec({none, 2}, float32, "y")));
  EXPECT_THAT(Floats(model.signature()({{"x", Row()}})["y"]), ElementsAre(4, 6));
  EXPECT_THAT([&] { model.signature("cuont"); }, Raises<KeyError>("count, serving_default"));
  EXPECT_THAT([] { Model().tags(); }, Raises<ValueError>("no value"));
}

TEST(Model, ItsFunctionsShareStateThatNoOtherModelSees) {
  const Model model = Module();
  for (int expected = 10; expected < 20; expected += 2) {
    EXPECT_EQ(Calls(model), expected);
    model.signature("count")(2);
  }
  EXPECT_EQ(model.variable("calls").read_value().item<int>(), 20);
  EXPECT_EQ(Calls(Module()), 10);
}

TEST(Model, ConcurrentCallsAllCount) {
  const Model model = Module();
  const auto count = [&] {
    for (int i = 0; i < 100; ++i) {
      model.signature("count")(1);
      EXPECT_GT(Calls(model), 10 + i);
    }
  };
  std::thread other(count);
  count();
  other.join();
  EXPECT_EQ(Calls(model), 210);
}

TEST(Model, AnAssignmentReachesPackedWeights) {
  const Model model = Module();
  std::vector<std::string> names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  EXPECT_THAT(names, ElementsAre("calls:0", "kernel:0", "labels:0", "momentum:0"));

  const Variable kernel = model.variable("kernel");
  const Tensor before = kernel.read_value();
  EXPECT_THAT(Floats(model.signature()(Row())["y"]), ElementsAre(4, 6));
  kernel.assign({{1, 0}, {0, 2}});
  EXPECT_THAT(Floats(model.signature()(Row())["y"]), ElementsAre(1, 2));
  EXPECT_THAT(Floats(before), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT([&] { kernel.assign(1); }, Raises<ValueError>("(2, 2)"));
  EXPECT_THAT([&] { model.variable("bias"); }, Raises<KeyError>("calls:0, kernel:0"));
}

TEST(Model, ItsFunctionsKeepProgramOrderWithAssignmentsInATrace) {
  const Model model = Module();
  const Variable kernel = model.variable("kernel:0");
  const auto twice = function([&] {
    const Tensor before = model.signature()(Row())["y"];
    kernel.assign(kernel * 2);
    return stack({model.signature()(Row())["y"], before});
  });
  EXPECT_THAT(Floats(twice()), ElementsAre(8, 12, 4, 6));
  EXPECT_THAT(Floats(twice()), ElementsAre(16, 24, 8, 12));
}

TEST(Model, FillsATableFromItsAsset) {
  EXPECT_THAT(Ids(load(kSavedModels + "vocabulary")), ElementsAre(2, -1));
}

TEST(Model, RestoresTensorFlow1Variables) {
  EXPECT_THAT(LookUp(load(kSavedModels + "session").signature()), kLookedUp);
  const Model training = load(kSavedModels + "session", {.tags = {"train"}});
  EXPECT_THAT(training.signature_keys(), testing::IsEmpty());
  EXPECT_THAT(Floats(training.prune({"Placeholder"}, {"picked:0"})(constant({1}))),
              ElementsAre(2, 3));
  EXPECT_THAT([] { load(kSavedModels + "session", {.tags = {"gpu"}}); },
              Raises<NotFoundError>("{train}, {serve}"));
}

TEST(Model, AMetaGraphRestoresTheCheckpointBesideIt) {
  const ModelCopy copy("session");
  const std::string meta_graph = MessageOf(copy).meta_graphs(1).SerializeAsString();
  copy.Write("variables/variables.meta", meta_graph);
  EXPECT_THAT(LookUp(load(copy.path("variables/variables.meta")).signature()), kLookedUp);
  EXPECT_THAT([&] { LookUp(load_from_buffer(meta_graph).signature()); },
              Raises<FailedPreconditionError>("uninitialized"));
}

TEST(Model, ReadsTextWithItsAssetsSpeltOut) {
  const ModelCopy copy("vocabulary");
  const proto::MetaGraphDef meta_graph = MessageOf(copy).meta_graphs(0);
  const std::string asset = meta_graph.asset_file_def(0).tensor_info().name();
  std::string text =
      "meta_graphs { graph_def {" + internal::GraphDefText(meta_graph.graph_def()) + "}\n";
  for (const auto& entry : meta_graph.signature_def()) {
    if (entry.key() == "serving_default") continue;
    text += "collection_def { key: 'legacy_init_op' value { node_list { value: '" +
            entry.value().outputs(0).value().name() + "' } } }\n";
  }
  text +=
      "collection_def { key: 'saved_model_assets' value { any_list { value { "
      "[type.googleapis.com/tensorflow.AssetFileDef] { filename: 'words.txt' tensor_info { name: "
      "'" +
      asset + "' } } } } } } }";
  fs::remove(copy.path("saved_model.pb"));
  copy.Write("saved_model.pbtxt", text);
  const Tensor ids =
      load(copy.path())
          .prune({"serving_default_words"}, {"StatefulPartitionedCall"})(constant({"one"}));
  EXPECT_EQ(ids.item<int64_t>(), 1);
}

TEST(Model, LoadsFromBuffersThatItDoesNotKeep) {
  const auto from_memory = [](const std::string& fixture) {
    std::map<std::string, std::string> contents;
    for (const auto& entry : fs::recursive_directory_iterator(kSavedModels + fixture)) {
      if (entry.is_directory()) continue;
      contents[entry.path().lexically_relative(kSavedModels + fixture)] =
          *internal::ReadFile(entry.path());
    }
    Model model = load_from_buffers({contents.begin(), contents.end()});
    for (auto& [path, content] : contents) content.assign(content.size(), '?');
    return model;
  };
  EXPECT_EQ(Calls(from_memory("module")), 10);
  EXPECT_THAT(Ids(from_memory("vocabulary")), ElementsAre(2, -1));
  const std::string graph = ModelCopy("module").Read("saved_model.pb");
  EXPECT_THAT([&] { load_from_buffer(graph); }, Raises<NotFoundError>(kIndexFile));
  EXPECT_THAT([&] { load_from_buffers({{"model.pb", graph}}); }, Raises<NotFoundError>("model.pb"));
}

TEST(Model, OutlivesItsFolderAndItsFunctionsOutliveIt) {
  const ConcreteFunction serve = load(ModelCopy("module").path()).signature();
  EXPECT_THAT(Floats(serve(Row())["y"]), ElementsAre(4, 6));
}

TEST(Model, ReadsOnlyTheVariablesThatAreUsed) {
  const ModelCopy copy("module");
  copy.FlipBit(kOnlyShard, "MMMM");
  const Model model = load(copy.path());
  EXPECT_EQ(Calls(model), 10);
  EXPECT_THAT([&] { model.variable("momentum").read_value(); }, Raises<DataLossError>("checksum"));
  copy.FlipBit(kOnlyShard, "\x80\x3f");
  EXPECT_THAT([&] { Calls(load(copy.path())); }, Raises<DataLossError>("kernel"));
}

TEST(Model, NamesWhatIsWrongWithItsFiles) {
  const ModelCopy copy("module");
  const auto loading = [&] { load(copy.path()); };
  proto::SavedModel message = MessageOf(copy);
  copy.Write(kOnlyShard, copy.Read(kOnlyShard).substr(0, 10));
  EXPECT_THAT(loading, Raises<DataLossError>(kOnlyShard + " is truncated"));
  copy.Write(kOnlyShard, ModelCopy("module").Read(kOnlyShard));

  for (proto::NodeDef& node :
       *message.mutable_meta_graphs(0)->mutable_graph_def()->mutable_node()) {
    if (node.name() == "kernel")
      node.mutable_attr()->at("shape").mutable_shape()->add_dim()->set_size(3);
  }
  copy.Write("saved_model.pb", message.SerializeAsString());
  EXPECT_THAT(loading, Raises<InvalidArgumentError>("shape [2,2,3]"));
  fs::remove(copy.path(kIndexFile));
  EXPECT_THAT(loading, Raises<NotFoundError>(kIndexFile));
  copy.Write("saved_model.pb", copy.Read("saved_model.pb").substr(0, 5000));
  EXPECT_THAT(loading, Raises<InvalidArgumentError>("SavedModel is truncated"));
  EXPECT_THAT([&] { load(copy.path("..")); }, Raises<NotFoundError>("did you mean"));
}

TEST(Model, AnUnsupportedResourceFailsOnlyItsUsers) {
  const ModelCopy copy("vocabulary");
  const auto rename = [&](const std::string& op, const std::string& same_length) {
    std::string graph = ModelCopy("vocabulary").Read("saved_model.pb");
    for (size_t at = 0; (at = graph.find(op, at)) != graph.npos;)
      graph.replace(at, op.size(), same_length);
    copy.Write("saved_model.pb", graph);
  };
  rename("HashTableV2", "AcmeTableV2");
  const Model model = load(copy.path());
  EXPECT_THAT([&] { model.signature(); }, Raises<UnimplementedError>("AcmeTableV2"));
  rename("FromTextFileV2", "FromAcmeFileV2");
  EXPECT_THAT([&] { load(copy.path()); }, Raises<UnimplementedError>("FromAcmeFileV2"));
}

TEST(Model, AnAssetCannotLieOutsideItsFolder) {
  const ModelCopy copy("vocabulary");
  proto::SavedModel message = MessageOf(copy);
  message.mutable_meta_graphs(0)->mutable_asset_file_def(0)->set_filename("../../words.txt");
  copy.Write("saved_model.pb", message.SerializeAsString());
  copy.Write("../words.txt", "private\n");
  EXPECT_THAT([&] { load(copy.path()); }, Raises<PermissionDeniedError>("leads out"));
}

TEST(Model, AMetaGraphReadsNoAssetWhateverItsName) {
  const ModelCopy copy("vocabulary");
  copy.Write("saved_model.meta", MessageOf(copy).meta_graphs(0).SerializeAsString());
  for (const std::string part : {".index", ".data-00000-of-00001"}) {
    copy.Write("saved_model" + part, copy.Read("variables/variables" + part));
  }
  EXPECT_THAT([&] { load(copy.path("saved_model.meta")); },
              Raises<FailedPreconditionError>("only a SavedModel may read files"));
}

TEST(Model, APipeInAFolderIsNotWaitedFor) {
  const ModelCopy copy("module");
  std::filesystem::remove(copy.path("saved_model.pb"));
  ASSERT_EQ(mkfifo(copy.path("saved_model.pb").c_str(), 0600), 0);
  EXPECT_THAT([&] { load(copy.path()); }, Raises<InvalidArgumentError>("not a regular file"));
}

TEST(Model, JoinsATraceAndIsFusedWithIt) {
  const ConcreteFunction serve = Module().signature();
  const auto pipeline = function([&](Tensor x) { return serve({{"x", x}})["y"]; });
  EXPECT_THAT(Floats(pipeline(Row())), ElementsAre(4, 6));

  const ConcreteFunction concrete = pipeline.get_concrete_function(Row());
  const internal::Shape shapes[] = {{1, 2}};
  const auto workspace = internal::ConcreteAccess::Get(concrete).program().NewWorkspace(shapes);
  EXPECT_EQ((*workspace)->plan().steps.size(), 1);
}

TEST(Model, TwoInOneTraceKeepTheirOwnStateAndOrder) {
  const Model first = Module();
  const Model second = Module();
  const auto step = function([&] {
    const Tensor before = first.signature()(Row())["calls"];
    first.signature("count")(5);
    second.signature("count")(1);
    return stack({before, first.signature()(Row())["calls"], second.signature()(Row())["calls"]});
  });
  EXPECT_THAT(step().to_vector<int>(), ElementsAre(10, 15, 11));
  EXPECT_THAT(step().to_vector<int>(), ElementsAre(15, 20, 12));
  EXPECT_EQ(Calls(first), 20);
}

TEST(Model, TablesAndTensorFlow1GraphsJoinATraceToo) {
  const ConcreteFunction ids = load(kSavedModels + "vocabulary").signature();
  const ConcreteFunction rows = load(kSavedModels + "session").signature();
  const auto embed = function([&](Tensor words) -> Tensor {
    return rows({{"ids", cast(ids(words)[0], int32)}, {"scale", 1}});
  });
  EXPECT_THAT(Floats(embed(constant({"two"}))), ElementsAre(4.5, 5.25));
}

TEST(Model, PrunesInsideCallsInATraceToo) {
  const Model model = Module();
  const ConcreteFunction head = model.prune({"serving_default_x"}, {kProduct});
  const ConcreteFunction tail = model.prune({kProduct}, {"StatefulPartitionedCall_1:1", kProduct});
  const auto both = [&](Tensor x) {
    const Outputs outputs = tail(head(x)[0] - 5);
    return concat({outputs[0], outputs[1]}, 1);
  };
  EXPECT_THAT(Floats(both(Row())), ElementsAre(0, 1, -1, 1));
  EXPECT_THAT(Floats(function(both)(Row())), ElementsAre(0, 1, -1, 1));
  EXPECT_THAT([&] { model.prune({}, {kProduct}); },
              Raises<InvalidArgumentError>("serving_default_x"));
}

TEST(Session, RunsAnInitializerAndKeepsTheValues) {
  const compat::v1::Session session(load(kSavedModels + "session").graph().as_graph_def());
  EXPECT_THAT([&] { session.run({"bias"}); }, Raises<FailedPreconditionError>("'bias'"));
  session.run({}, {}, {"bias/Assign"});
  EXPECT_THAT(Floats(session.run({"y:0"}, {{"picked:0", {{1, 2}}}, {"Placeholder_1", 2}})),
              ElementsAre(2.5, 4.25));
  const std::map<std::string, Tensor> feeds = {{"mul", Row()}};
  EXPECT_THAT(Floats(session.run({"y", "bias"}, feeds)["y"]), ElementsAre(1.5, 1.25));
}

TEST(Session, ARandomNodeHasOneStreamWhateverIsFetched) {
  constexpr char kGraph[] = R"(
      node { name: 'k' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }
             attr { key: 'value' value { tensor {
               dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 1 } } } }
      node { name: 'r' op: 'RandomUniform' input: 'k' attr { key: 'T' value { type: DT_INT32 } }
             attr { key: 'dtype' value { type: DT_FLOAT } }
             attr { key: 'seed' value { i: 1 } } attr { key: 'seed2' value { i: 2 } } })";
  const compat::v1::Session session(load_from_buffer(kGraph));
  const ConcreteFunction draw = load_from_buffer(kGraph).prune({}, {"r"});
  const std::vector<std::string> alone = {"r"};
  for (const auto& fetches : {alone, {"r", "k", "k:0"}, alone}) {
    EXPECT_EQ(session.run(fetches)[0].item<float>(), draw()[0].item<float>());
  }
}

}  // namespace
}  // namespace tracefn::test
