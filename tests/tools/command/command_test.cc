// Runs the built command, each test in a folder of its own.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Command : public testing::Test {
 protected:
  struct Result {
    int status;
    std::string out;
    std::string err;
  };

  void SetUp() override {
    std::string pattern = testing::TempDir() + "tracefn-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root_ = pattern;
    fs::copy("fixtures/graph_def_v1", Path(""));
  }
  void TearDown() override { fs::remove_all(root_); }

  fs::path Path(const std::string& name) const { return root_ / "work" / name; }
  void Write(const std::string& name, const std::string& content) const {
    std::ofstream(Path(name), std::ios::binary) << content;
  }
  std::string Read(const std::string& name) const { return ReadFile(Path(name)).value_or("none"); }
  Array ReadArray(const std::string& name) const { return ParseNpy(Read(name)).value_or(Array()); }
  ptrdiff_t CountFiles() const { return std::distance(fs::directory_iterator(Path("")), {}); }

  Result Tracefn(const std::string& arguments) const { return Shell("tracefn " + arguments); }
  Result Shell(const std::string& line) const {
    const std::string script =
        fmt::format(R"(tracefn() {{ '{}' "$@"; }}; cd '{}' && ({}) >../out 2>../err)",
                    fs::absolute(TRACEFN_COMMAND).string(), Path("").string(), line);
    const int status = std::system(script.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read("../out"), Read("../err")};
  }

  std::string Output(const std::string& arguments) const {
    const Result result = Tracefn(arguments);
    EXPECT_EQ(result.status, 0) << arguments << "\n" << result.err;
    return result.out;
  }

  void ExpectError(const std::string& arguments, const std::string& pattern) const {
    const Result result = Tracefn(arguments);
    EXPECT_EQ(result.status, 1) << arguments;
    EXPECT_THAT(result.err, ContainsRegex("^" + pattern)) << arguments;
  }

 private:
  fs::path root_;
};

TEST_F(Command, TakesAndGivesRaggedAndSparseTensors) {
  fs::copy("fixtures/saved_model_v1/composites", Path("model"), fs::copy_options::recursive);
  const std::string scaled = "run model -o scaled -i scale=2 ";
  const std::string text = "scaled: <tf.RaggedTensor [[2, 4], [], [6]]>\n";
  EXPECT_EQ(Output(scaled + "-i 'ids=[[1,2],[],[3]]'"), text);
  EXPECT_EQ(Output(scaled + "--eager -i 'ids=[1 2 3]' -i 'ids_1=[0 2 2 3]'"), text);
  EXPECT_EQ(Output(scaled + "-i 'ids=[]'"), "scaled: <tf.RaggedTensor []>\n");
  EXPECT_EQ(Output("run model -i 'ids=[[1],[]]' -i scale=1 -i 'counts=[[0,5,0]]'"),
            "flipped: SparseTensor(indices=tf.Tensor([[1 0]], shape=(1, 2), dtype=int64), "
            "values=tf.Tensor([5.], shape=(1,), dtype=float32), "
            "dense_shape=tf.Tensor([3 1], shape=(2,), dtype=int64))\n"
            "scaled: <tf.RaggedTensor [[1], []]>\n"
            "sums: tf.Tensor([[5.]], shape=(1, 1), dtype=float32)\n");

  EXPECT_THAT(Output("compare model -o scaled -i scale=2 -i 'ids=[[1],[]]'"),
              ContainsRegex("scaled/0 .*identical\nscaled/1 .*identical"));

  // What it writes it reads again, and a part is an output like any other.
  Output("run model -i 'ids=[[1,2],[],[3]]' -i scale=1 -o scaled=ids.npz -o scaled/1=splits.npy");
  EXPECT_TRUE(Matches(ReadArray("splits.npy"), Parse("int64 [0 2 2 3]")));
  EXPECT_EQ(Output(scaled + "-i ids=ids.npz"), text);
  Output("run model -i 'counts=[[1,0,0],[0,0,2],[0,0,3]]' -o flipped=flipped.npz");
  EXPECT_THAT(Output("run model -i counts=flipped.npz -o sums"), HasSubstr("[[1.]\n [0.]\n [5.]]"));
  EXPECT_THAT(Output("dump model -o scaled"), HasSubstr("scaled/1"));
  Write("dense.npy", *NpyBytes(Parse("int64 [[1], [2]]")));
  EXPECT_THAT(Output(scaled + "-i ids=dense.npy"), HasSubstr("[[2],\n [4]]"));

  ExpectError(scaled + "-i 'ids=[1,2]'", "InvalidArgumentError: input 'ids': .* at least 2 deep");
  ExpectError(scaled + "-i 'ids=[[[1]]]'", ".*must have shape ..,.., but has shape .1,1,1.");
  ExpectError(scaled + "-i 'ids=[1 2]' -i 'ids_1=[0 3 2]'", ".*row_splits.2. = 2 follows 3");
  ExpectError(scaled + "-i ids=flipped.npz", ".*just the arrays .*flat_values.*row_splits_0");
  ExpectError("run model -i 'counts=[[1,0]]' -o sums", ".*shape ..,3., but has shape .1,2.");
  std::string archive = Read("ids.npz");
  for (const size_t size : {size_t{10}, size_t{100}, archive.find("PK\1\2")}) {
    Write("cut.npz", archive.substr(0, size));
    ExpectError(scaled + "-i ids=cut.npz", "DataLossError: .*cut short");
  }
  archive[100] ^= 1;
  Write("bad.npz", archive);
  ExpectError(scaled + "-i ids=bad.npz", "DataLossError: .*checksum");
}

TEST_F(Command, CompareExitsByItsVerdict) {
  EXPECT_THAT(Output("compare dense.pb -i 'x=[[1,2]]'"),
              StartsWith("Eager and traced results are identical.\n\noutput"));
  // The scale folds into the filter, which rounds otherwise.
  Write("scaled.pbtxt", R"(
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
           attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 0.1
             tensor_shape { dim { size: 1 } dim { size: 1 } dim { size: 1 } dim { size: 2 } } } } } }
    node { name: "s" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
           attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 0.7 } } } }
    node { name: "conv" op: "Conv2D" input: "x" input: "w"
           attr { key: "padding" value { s: "VALID" } }
           attr { key: "strides" value { list { i: [1, 1, 1, 1] } } } }
    node { name: "y" op: "Mul" input: "conv" input: "s" })");
  const std::string scaled = "compare scaled.pbtxt -i 'x=[[[[3],[7],[11],[13],[0.3],[1.9]]]]' ";
  EXPECT_THAT(Output(scaled), testing::AllOf(HasSubstr("only by rounding"), HasSubstr("y (Mul)")));
  EXPECT_THAT(Output(scaled + "--exact --rtol 0 --atol 0"), HasSubstr("are identical"));
  const Result strict = Tracefn(scaled + "--rtol 0 --atol 0");
  EXPECT_EQ(strict.status, 3);
  EXPECT_THAT(strict.out, ContainsRegex("First difference  y .Mul.\nRule +fuse-conv-epilogue"));
  EXPECT_EQ(Tracefn(scaled + "--rtol -1").status, 2);
  EXPECT_EQ(Tracefn(scaled + "-o y=y.npy").status, 2);
  ExpectError("compare scaled.pbtxt", "InvalidArgumentError: .*missing: x");
}

TEST_F(Command, RunPrintsWhatNothingConsumes) {
  for (std::string options : {"", "--eager", "--exact --threads 2 --timeout 200"}) {
    EXPECT_EQ(Output("run -i 'x=[[1,2]]' dense.pb " + options),
              "total: tf.Tensor([18.], shape=(1,), dtype=float32)\n"
              "labels: tf.Tensor([b'no' b'yes'], shape=(2,), dtype=string)\n");
  }
}

TEST_F(Command, RunReadsConvertsAndWritesArrays) {
  Write("lr=0.1 é.npy", *NpyBytes(Parse("int64 [[1 2] [3 4]]")));
  EXPECT_EQ(Output("run dense.pbtxt --input 'x:0=lr=0.1 é.npy' -o y=y.npy --output labels=l"), "");
  EXPECT_TRUE(Matches(ReadArray("y.npy"), Parse("float32 [[7.5 10.5] [15.5 22.5]]")));
  EXPECT_TRUE(Matches(ReadArray("l"), Parse("string [no yes]")));
}

TEST_F(Command, AnInnerTensorCanBeFed) {
  EXPECT_EQ(Output("run dense.pb -i 'product=[1 2]' -o y"),
            "y: tf.Tensor([1.5 2.5], shape=(2,), dtype=float32)\n");
  EXPECT_EQ(Output("run dense.pb -i 'labels=a bare, word' -o labels"),
            "labels: tf.Tensor(b'a bare, word', shape=(), dtype=string)\n");
}

std::string SavedModel(const std::string& name) {
  return fmt::format("'{}' ", fs::absolute("fixtures/saved_model_v1/" + name).string());
}

TEST_F(Command, RunsASignatureByItsKeys) {
  const std::string module = SavedModel("module");
  for (std::string options : {"", "--eager"}) {
    EXPECT_EQ(Output("run " + module + "-i 'x=[[1,-1],[1,1]]' " + options),
              "calls: tf.Tensor(10, shape=(), dtype=int32)\n"
              "y: tf.Tensor(\n[[0. 0.]\n [4. 6.]], shape=(2, 2), dtype=float32)\n");
  }
  EXPECT_THAT(Output("run " + module + "-o calls"), HasSubstr("10"));
  EXPECT_THAT(Output("run " + module + "--signature count -i step=1"), HasSubstr("b'yes'"));
  EXPECT_THAT(Output("run " + SavedModel("vocabulary/saved_model.pb") + "-i 'words=[two six]'"),
              HasSubstr("[ 2 -1]"));
  EXPECT_THAT(Output("run " + SavedModel("session") + "-i 'ids=[150]' -i scale=2"),
              HasSubstr("[[600.5  602.25]]"));
  EXPECT_THAT(Output("bench " + module + "-i 'x=[[1,1]]' -o y=y.npy --seconds 0.01"),
              HasSubstr("median"));
  EXPECT_TRUE(Matches(ReadArray("y.npy"), Parse("float32 [[4 6]]")));
}

TEST_F(Command, DumpNamesTheTensorsInsideCalls) {
  const std::string module = SavedModel("module");
  const std::string product = "StatefulPartitionedCall_1/StatefulPartitionedCall/product:0";
  EXPECT_THAT(Output("dump " + module + "--format tensors"),
              HasSubstr(product + "  MatMul  float32 [?,2]\n"));
  EXPECT_THAT(Output("run " + module + "-i 'x=[[1,-1]]' -o " + product), HasSubstr("[[-2. -2.]]"));
  EXPECT_THAT(Output("run " + module + "-o y -i '" + product + "=[[5,-5]]'"),
              HasSubstr("[[5. 0.]]"));
}

TEST_F(Command, DumpShowsASignature) {
  const std::string module = SavedModel("module");
  EXPECT_THAT(Output("dump " + module), StartsWith(R"(Tags: serve
Signatures: count, serving_default (shown)
Inputs:
  x  float32 [?,2]
Outputs:
  calls  int32 []
  y      float32 [?,2]
)"));
  EXPECT_THAT(Output("dump " + SavedModel("session")), HasSubstr("Unsupported ops: none"));
  EXPECT_THAT(Output("dump --optimized " + module), Not(HasSubstr("ReadVariableOp")));
  EXPECT_THAT(Output("dump --format pbtxt " + module), HasSubstr("RestoreV2"));
  EXPECT_THAT(Output("dump --format pbtxt -o y " + module), Not(HasSubstr("RestoreV2")));
}

TEST_F(Command, MistakesWithASignatureAreNamedByItsKeys) {
  for (const std::string command : {"run ", "bench "}) {
    const std::string session = command + SavedModel("session");
    ExpectError(session, "InvalidArgumentError: .*missing: ids, scale");
    ExpectError(session + "-i id=1", "NotFoundError: .*no input 'id'.*ids, scale");
    ExpectError(session + "-o z", "NotFoundError: .*no output 'z'.* y");
    ExpectError(session + "-i ids=1", R"(InvalidArgumentError: input 'ids' .*\[\?\].*\[\])");
    ExpectError(session + "--signature serve", "NotFoundError: .*'serve'.*lookup");
    ExpectError(session + "--tag gpu", "NotFoundError: .*gpu.*train.*serve");
  }
}

TEST_F(Command, MistakesAreNamed) {
  Write("table.csv", "a,b\n");
  Write("big.npy", *NpyBytes(Parse("float64 [[1 1e300]]")));
  Write("bad.pbtxt", "node {\n  name: 3\n}");
  fs::create_directory(Path("saved"));
  Write("saved/saved_model.pb", "");
  ExpectError("run absent.pb", "NotFoundError: .*absent.pb");
  ExpectError("run bad.pbtxt", "InvalidArgumentError: bad.pbtxt: .*line 2");
  ExpectError("run saved", "InvalidArgumentError: saved/saved_model.pb: .*empty");
  ExpectError("run .", "NotFoundError: .*no saved_model.pb");
  ExpectError("run dense.pb", "InvalidArgumentError: .*missing: x");
  ExpectError("run dense.pb -i z=1", "[A-Za-z]+Error: .*'z'.*x");
  ExpectError("run dense.pb -o ttoal", "[A-Za-z]+Error: .*ttoal.*total");
  ExpectError("run dense.pb -i 'x=[[1,2,3]]'", R"(InvalidArgumentError: .*\[\?,2\].*\[1,3\])");
  ExpectError("run dense.pb -i x=absent.npy", "NotFoundError: input 'x': .*absent.npy");
  ExpectError("run dense.pb -i x=absent", "InvalidArgumentError: input 'x': .*no file");
  ExpectError("run dense.pb -i x=table.csv", "InvalidArgumentError: input 'x': table.csv: .*npy");
  ExpectError("run dense.pb -i x=big.npy", R"(InvalidArgumentError: input 'x': .*1e\+300)");
}

TEST_F(Command, AFailureLeavesFilesAsTheyWere) {
  Write("y.npy", "earlier");
  const ptrdiff_t files = CountFiles();
  const std::string run = "run dense.pb -o y=y.npy -o total=new.npy ";
  ExpectError(run + "-i 'x=[1]'", "InvalidArgumentError");
  ExpectError(run + "-i 'x=[[1,2]]' -o labels=absent/l.npy", "NotFoundError: .*absent/l.npy");
  ExpectError(run + "-i 'x=[[1,2]]' -o labels=.", "[A-Za-z]+Error: cannot write");
  ExpectError(run + "-i 'x=[[1,2]]' -o labels >&-", "[A-Za-z]+Error: .*standard output");
  EXPECT_EQ(Read("y.npy"), "earlier");
  EXPECT_EQ(CountFiles(), files);
}

TEST_F(Command, AnOutputKeepsItsLinkAndPermissions) {
  Write("real.npy", "earlier");
  fs::permissions(Path("real.npy"), fs::perms::owner_all);
  fs::create_symlink("real.npy", Path("link.npy"));
  Output("run dense.pb -o b=link.npy");
  EXPECT_TRUE(Matches(ReadArray("real.npy"), Parse("float32 [0.5 0.5]")));
  EXPECT_EQ(fs::status(Path("real.npy")).permissions(), fs::perms::owner_all);
}

TEST_F(Command, ReadsAndWritesPipes) {
  EXPECT_EQ(Shell("cat dense.pb | tracefn run /dev/stdin -o b=/dev/stdout | cat >b.npy").err, "");
  EXPECT_TRUE(Matches(ReadArray("b.npy"), Parse("float32 [0.5 0.5]")));
}

TEST_F(Command, AnOutputThatIsStandardOutputJoinsWhatIsThere) {
  Shell("echo earlier >log; { tracefn dump dense.pb --to /dev/stdout; echo later; } >>log");
  EXPECT_EQ(Read("log"), "earlier\n" + Output("dump dense.pb") + "later\n");
}

TEST_F(Command, OutputsPastTheLimitAreNotSpeltOut) {
  std::string graph =
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }";
  for (int i = 0; i < 1000; ++i) {
    graph += fmt::format(R"(node {{ name: 'u{}' op: 'Unpack' input: 'x'
        attr {{ key: 'num' value {{ i: 100000 }} }} }})",
                         i);
  }
  Write("wide.pbtxt", graph);
  ExpectError("run wide.pbtxt -i x=[1] --limit nodes=100", "ResourceExhaustedError: .*nodes = 100");
  ExpectError("dump wide.pbtxt --limit nodes=100", "ResourceExhaustedError: .*nodes = 100");
}

TEST_F(Command, AnErrorShowsControlCharactersAsEscapes) {
  Write("odd.pbtxt", R"(node { name: 'y' op: 'Bad\033[31m\nop' })");
  EXPECT_THAT(Tracefn("run odd.pbtxt").err, HasSubstr(R"(Bad\x1b[31m\nop (node y))"));
}

TEST_F(Command, DumpLeavesTheCallsOfAHeavyFunctionClosed) {
  const auto dot_with = [&](size_t bytes) {
    Write("calls.pbtxt", fmt::format(R"(node {{ name: 'y' op: 'f' }} library {{ function {{
        signature {{ name: 'f' }} control_ret {{ key: 'inner' value: 'inner' }}
        node_def {{ name: 'inner' op: 'NoOp' attr {{ key: 'a' value {{ s: '{}' }} }} }} }} }})",
                                     std::string(bytes, 'a')));
    return Output("dump calls.pbtxt --format dot --limit nodes=20");
  };
  EXPECT_THAT(dot_with(10), HasSubstr("inner"));
  EXPECT_THAT(dot_with(100'000), Not(HasSubstr("inner")));
}

TEST_F(Command, TheTimeoutCoversLoading) {
  ASSERT_EQ(mkfifo(Path("never").c_str(), 0600), 0);  // opening it blocks
  ExpectError("run never --timeout 0.01 -o y=y.npy", "DeadlineExceededError: .*0.01 s");
  ExpectError("bench never --timeout 0.01", "DeadlineExceededError");
  EXPECT_EQ(Read("y.npy"), "none");
}

TEST_F(Command, LimitsCanBeSet) {
  ExpectError("run dense.pb -i 'x=[[1,2]]' --limit rank=5 --limit nodes=2",
              "ResourceExhaustedError: .*the limit nodes = 2");
  ExpectError("dump dense.pb --limit file_size=10",
              "ResourceExhaustedError: dense.pb is too large");
  EXPECT_THAT(Tracefn("run dense.pb --limit depth=1").err, HasSubstr("call_memory, rank, nesting"));
}

TEST_F(Command, WrongUsageIsStatus2) {
  for (const char* arguments :
       {"", "frob", "run", "run dense.pb extra", "run dense.pb --frob", "run dense.pb -i x",
        "run dense.pb -o y=", "run dense.pb -o y=a -o b=./a", "run dense.pb --threads 0",
        "run dense.pb --threads 1.5", "run dense.pb --timeout nan", "bench dense.pb --eager",
        "bench dense.pb --seconds -1", "dump dense.pb --format gif",
        "dump dense.pb --format pb --optimized", "dump dense.pb --shape x",
        "dump dense.pb --shape x=1,-2", "run dense.pb --limit nodes",
        "run dense.pb --limit rank=255"}) {
    const Result result = Tracefn(arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_NE(result.err, "") << arguments;
  }
  EXPECT_THAT(Output("run --help"), HasSubstr("--eager"));
  EXPECT_THAT(Output("--version"), StartsWith("tracefn "));
}

TEST_F(Command, BenchReportsItsCallsAndGivesTheResults) {
  const std::string bench = "bench dense.pb -i 'x=[[1,2]]' --seconds 0.01 ";
  EXPECT_THAT(Output(bench + "--json -o total=t.npy -o labels=l.npy"),
              testing::MatchesRegex(R"(\{"median_us": [0-9.]+, "p99_us": [0-9.]+, )"
                                    R"("calls": [1-9][0-9]*, "load_ms": [0-9.]+\}.)"));
  EXPECT_TRUE(Matches(ReadArray("t.npy"), Parse("float32 [18]")));
  EXPECT_TRUE(Matches(ReadArray("l.npy"), Parse("string [no yes]")));
  EXPECT_THAT(Output(bench), StartsWith("median"));
}

TEST_F(Command, BenchProfilesByTheUsersNodeNames) {
  const std::string bench = "bench dense.pb -i 'x=[[1,2]]' -o y --seconds 0.01 --profile";
  EXPECT_THAT(Output(bench), testing::ContainsRegex("100.0% +[0-9.]+  _FusedMatMul +product \\+1"));
  EXPECT_THAT(
      Output(bench + " --json"),
      HasSubstr(R"("steps": [{"nodes": ["product", "y"], "op": "_FusedMatMul", "runs": 1,)"));
}

TEST_F(Command, BenchReportsFailures) {
  ExpectError("bench dense.pb", "InvalidArgumentError: .*missing: x");
  ExpectError("bench dense.pb -i 'x=[[1,2,3]]'", R"(InvalidArgumentError: input 'x' .*\[1,3\])");
  ExpectError("bench dense.pb -i 'product=[1,2,3]' -o y", "InvalidArgumentError: .*node y");
}

TEST_F(Command, DumpConvertsBothWays) {
  EXPECT_EQ(Output("dump dense.pb --format pbtxt --to text"), "");
  EXPECT_THAT(Read("text"), StartsWith("node {\n  name: \"x\"\n"));
  EXPECT_EQ(Output("dump text --format pb"), Read("dense.pb"));
  EXPECT_EQ(Output("dump dense.pb --format json --to json"), "");
  EXPECT_EQ(Output("dump json --format pb"), Read("dense.pb"));
}

TEST_F(Command, DumpKeepsWhatAnOutputNeeds) {
  const std::string text = Output("dump dense.pb --format pbtxt -o product");
  EXPECT_THAT(text, HasSubstr("/device:CPU:0"));
  EXPECT_THAT(text, Not(HasSubstr("AddV2")));
  EXPECT_THAT(text, Not(HasSubstr("sum_rows")));
  Output("dump dense.pb --format pb -o total --to total.pb");
  EXPECT_EQ(Output("run total.pb -i 'x=[[1,2]]'"),
            "total: tf.Tensor([18.], shape=(1,), dtype=float32)\n");
}

TEST_F(Command, DumpSummarizes) {
  EXPECT_THAT(Output("dump dense.pb"),
              HasSubstr("Const 4, AddV2 1, MatMul 1, Placeholder 1, Sum 1"));
  EXPECT_THAT(Output("dump dense.pb --optimized --shape x=5,2"), HasSubstr("for x [5,2]\n"));
  EXPECT_THAT(Output("dump dense.pb -o y"), HasSubstr("Outputs:\n  y  float32 [?,2]\nNodes: 5\n"));
  ExpectError("dump dense.pb --shape x=[5,3]", R"(InvalidArgumentError: input 'x' .*\[5,3\])");
}

TEST_F(Command, DumpHasEveryFormatForEveryKindOfModel) {
  for (const std::string& model : {std::string("dense.pb "), SavedModel("module"),
                                   SavedModel("session"), SavedModel("vocabulary")}) {
    for (const auto& [format, part] : {std::pair("html", "<!DOCTYPE html>"),
                                       {"html --optimized", R"("step": 1)"},
                                       {"dot", "digraph {"},
                                       {"dot --optimized", "an arena of"},
                                       {"json --optimized", R"("arena_bytes": )"},
                                       {"tensors --optimized", "Placeholder"},
                                       {"code", "namespace tf = tracefn;"}}) {
      EXPECT_THAT(Output("dump " + model + "--format " + format), HasSubstr(part))
          << model << format;
    }
  }
}

TEST_F(Command, OnlyThePageKeepsWhatTheOutputDoesNotNeed) {
  EXPECT_THAT(Output("dump dense.pb --format html -o y"),
              ContainsRegex(R"("name": "labels"[^}]*"pruned": true)"));
  EXPECT_THAT(Output("dump dense.pb --format dot -o y"), Not(HasSubstr("labels")));
}

TEST_F(Command, AnEventFileGoesIntoAFolderUnlessItIsNamed) {
  Output("dump dense.pb --format tensorboard --to logs/run");
  const std::string name = fs::directory_iterator(Path("logs/run"))->path().filename();
  EXPECT_THAT(name, StartsWith("events.out.tfevents."));
  EXPECT_THAT(Read("logs/run/" + name), HasSubstr(Read("dense.pb")));
  Output("dump dense.pb --format tensorboard --to my.tfevents");
  EXPECT_THAT(Read("my.tfevents"), HasSubstr(Read("dense.pb")));
  ExpectError("dump dense.pb --format tensorboard --to dense.pb/logs",
              ".*cannot create dense.pb/logs");
}

TEST_F(Command, BenchWritesATraceAndAPage) {
  EXPECT_THAT(Output("bench dense.pb -i 'x=[[1,2]]' --seconds 0.01 --trace t.json --html p.html"),
              HasSubstr("GFLOP/s"));
  EXPECT_THAT(Read("t.json"), HasSubstr(R"({"name": "product", "cat": "_FusedMatMul", "ph": "X")"));
  EXPECT_THAT(Read("p.html"), ContainsRegex(R"("name": "product".*"us": [0-9])"));
  ExpectError("bench dense.pb -i 'x=[[1,2]]' --seconds 0.01 --trace u.json --html no/p.html",
              "NotFoundError");
  EXPECT_EQ(Read("u.json"), "none");
}

TEST_F(Command, HelpAndTablesFitEightyColumns) {
  for (const std::string& arguments :
       {std::string("--help"), std::string("run --help"), std::string("bench --help"),
        std::string("dump --help"), "dump " + SavedModel("module"),
        "dump --optimized " + SavedModel("module"),
        "bench -i 'x=[[1,1]]' --seconds 0.01 --profile " + SavedModel("module")}) {
    EXPECT_THAT(Output(arguments), Not(ContainsRegex("[^\n]{81}"))) << arguments;
  }
}

TEST_F(Command, OnlyATerminalGetsProgress) {
  // The model arrives once the terminal has got its first line, or after a second.
  ASSERT_EQ(mkfifo(Path("slow").c_str(), 0600), 0);
  EXPECT_EQ(Shell("(sleep 1; cat dense.pb >slow) & tracefn dump slow").err, "");

  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  std::string shown(200, '\0');
  std::thread reader([&] {
    pollfd waiting = {terminal, POLLIN, 0};
    const bool has_text = poll(&waiting, 1, 60'000) == 1;
    shown.resize(has_text ? std::max<ssize_t>(read(terminal, shown.data(), shown.size()), 0) : 0);
    Write("slow", Read("dense.pb"));
  });
  const Result result =
      Shell(fmt::format("export TERM=xterm; tracefn dump slow 2>{}", ptsname(terminal)));
  reader.join();
  close(terminal);
  EXPECT_THAT(shown, StartsWith("Reading the graph... "));
  EXPECT_THAT(result.out, StartsWith("Inputs:"));
}

TEST_F(Command, OpsListsOneALine) {
  EXPECT_THAT(Output("ops"), HasSubstr("\nSnapshot (input: T) -> (output: T) {T: any}\n"));
  EXPECT_THAT(Output("ops"), HasSubstr("end: bytes = '\\n'}\n"));
}

TEST_F(Command, OpsListsTheLoweredOpsThatCanRun) {
  const std::string ops = Output("ops");
  for (const std::string op : {"Switch", "RefSwitch", "VariableV2"}) {
    EXPECT_THAT(ops, HasSubstr("\n" + op + " [TensorFlow 1, lowered on loading]\n"));
  }
  // No kernel serves its resource form.
  EXPECT_THAT(ops, Not(HasSubstr("\nMutableDenseHashTable ")));
}

}  // namespace
}  // namespace tracefn::internal
