// The public side of inspecting, with Chromium and Graphviz where they are installed.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tracefn/runtime/formats/file.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tests/tracer/inspect/odd_names.h"

namespace tracefn::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::Not;

constexpr int kProductLine = __LINE__ + 6;
ConcreteFunction Dense() {
  const Variable w(constant({{1.0F, 2.0F}, {3.0F, 4.0F}}), {.name = "w"});
  const auto body = [w](Tensor x) {
    tanh(x);
    const name_scope scope("dense");
    return nn::relu(matmul(x, w, {.transpose_b = true}) + 0.5);
  };
  return function(body, {.name = "net", .args = {"x"}})
      .get_concrete_function(TensorSpec({none, 2}));
}

ConcreteFunction Collatz() {
  const auto step = [](Tensor n, Tensor turns) {
    return std::tuple(
        cond(
            n % 2 == 0, [&] { return math::floordiv(n, 2); }, [&] { return 3 * n + 1; }),
        turns + 1);
  };
  const auto body = [&](Tensor n) {
    return std::get<1>(while_loop([](Tensor n, Tensor) { return n > 1; }, step, std::tuple(n, 0)));
  };
  return function(body, {.name = "collatz"}).get_concrete_function(TensorSpec({}, int32));
}

class Tools : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "tracefn-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }
  void TearDown() override { fs::remove_all(folder_); }

  bool Has(const std::string& program) const {
    return std::system(fmt::format("command -v '{}' >/dev/null", program).c_str()) == 0;
  }

  // Runs the command in the folder, where the file `name` has the content, and returns its output.
  std::string Run(const std::string& command, const char* name, const std::string& content) const {
    std::ofstream(folder_ / name, std::ios::binary) << content;
    const std::string line = fmt::format("cd '{}' && {} >out 2>err", folder_.string(), command);
    const int status = std::system(line.c_str());
    EXPECT_EQ(status, 0) << *internal::ReadFile(folder_ / "err");
    return *internal::ReadFile(folder_ / "out");
  }

  fs::path folder_;
};

TEST(Dump, SummarizesATrace) {
  EXPECT_EQ(dump(Dense(), {.input_shapes = {{"x", {8, 2}}}}), R"(Inputs:
  x  float32 [8,2]
Outputs:
  output_0  float32 [8,2]
Nodes: 9, and 1 pruned
Parameters: 5 (20 B of numeric constants and variables)
FLOPs: 64 FLOP
Ops:
  AddV2 1, Const 1, Identity 1, MatMul 1, NoOp 1, Placeholder 1,
  ReadVariableOp 1, Relu 1, VarHandleOp 1
Unsupported ops: none
)");
  EXPECT_THAT(
      dump(Dense(), {.optimized = true}),
      HasSubstr(
          "Steps, in dense/:\n    1  _FusedMatMul -> float32 [?,2]\n         MatMul, add, Relu\n"));
}

TEST(Dump, GivesTheGraphDefInItsOwnFormats) {
  const ConcreteFunction f = Collatz();
  const GraphDef graph_def = f.graph().as_graph_def();
  EXPECT_EQ(dump(f, {.format = "pb"}), graph_def.serialize());
  EXPECT_EQ(dump(f, {.format = "pbtxt"}), to_string(graph_def));
  const Model model = load_from_buffer(dump(f, {.format = "json"}));
  EXPECT_EQ(dump(model, {.format = "pb"}), graph_def.serialize());
}

TEST(Dump, ShowsAModelAndItsSignatureWithoutThePlumbing) {
  const Model model = load("fixtures/saved_model_v1/module");
  EXPECT_THAT(dump(model), HasSubstr("serving_default (shown)"));
  for (const std::string& text :
       {dump(model, {.format = "dot"}), dump(model.signature(), {.format = "dot"})}) {
    EXPECT_THAT(text, HasSubstr("MatMul"));
    EXPECT_THAT(text, Not(HasSubstr("RestoreV2")));
  }
  EXPECT_THAT(dump(OddlyNamedModel()), HasSubstr("  __proto__/a\\nb\\xff\\x00\"]; }  ?\n"));
}

TEST(Dump, AVariableMayBeAnInput) {
  const auto f = function([](Variable v, Tensor x) { v.assign_add(x); });
  const ConcreteFunction concrete = f.get_concrete_function(Variable(1.0F), 2.0F);
  EXPECT_THAT(dump(concrete), Not(HasSubstr("Cannot run")));
  EXPECT_THAT(dump(concrete, {.optimized = true}), HasSubstr("1  AssignAddVariableOp\n"));
}

TEST(Dump, RefusesOptionsThatDoNotSuit) {
  const ConcreteFunction f = Dense();
  EXPECT_THAT([&] { dump(f, {.format = "gif"}); }, Raises<ValueError>("the formats are summary, "));
  EXPECT_THAT([&] { dump(f, {.format = "pb", .optimized = true}); },
              Raises<ValueError>("'pb' has no optimized form"));
  EXPECT_THAT([&] { dump(f, {.input_shapes = {{"y", {1, 2}}}}); },
              Raises<ValueError>("no input 'y'"));
  EXPECT_THAT([] { dump(ConcreteFunction()); }, Raises<ValueError>("no value"));
  EXPECT_THAT([] { dump(OddlyNamedModel(), {.optimized = true}); },
              Raises<UnimplementedError>("Odd"));
}

TEST_F(Tools, EachEventFileIsANewOne) {
  const Graph graph = Dense().graph();
  const std::string path = summary::graph(graph, folder_ / "a" / "b");
  EXPECT_THAT(*internal::ReadFile(path), HasSubstr(graph.as_graph_def().serialize()));
  EXPECT_NE(summary::graph(graph, folder_ / "a" / "b"), path);
  EXPECT_THAT([&] { summary::graph(graph, path); }, Raises<OpError>("cannot create"));
}

TEST(Profile, CountsTheStepsInsideLoopsAndBranches) {
  const ProfileReport report = profile(Collatz(), {constant(6)}, {.seconds = 0});
  std::map<std::string, double> runs;
  double shares = 0;
  for (const ProfileStep& step : report.steps()) {
    runs[step.op] += step.runs;
    shares += step.share;
  }
  // 6 3 10 5 16 8 4 2 1
  EXPECT_EQ(runs["_Loop"], 1);
  EXPECT_EQ(runs["_Branch"], 8);
  EXPECT_EQ(runs["FloorDiv"], 6);
  EXPECT_NEAR(shares, 1, 1e-9);
  EXPECT_THAT(fmt::format("{}", report), ContainsRegex("_Branch +8\n"));
  EXPECT_THAT(report.chrome_trace(),
              ContainsRegex(R"("name": "collatz", "cat": "call", "ph": "X".*"ts": 0.000,)"));
}

TEST(Profile, RefusesWhatACallWould) {
  const ConcreteFunction f = Dense();
  EXPECT_THAT([&] { profile(f, {}); }, Raises<TypeError>("takes 1 inputs, but is given 0"));
  EXPECT_THAT([&] { profile(f, {Ones({3})}); }, Raises<TypeError>("input 'x'"));
  EXPECT_THAT([&] { profile(f, {Ones({1, 2})}, {.seconds = -1}); }, Raises<ValueError>("-1"));
}

TEST_F(Tools, GraphvizRendersDot) {
  if (!Has("dot")) GTEST_SKIP() << "install Graphviz";
  const auto render = [&](const auto& shown, bool optimized = false) {
    std::string svg = Run("dot -Tsvg graph.dot", "graph.dot",
                          dump(shown, {.format = "dot", .optimized = optimized}));
    EXPECT_EQ(*internal::ReadFile(folder_ / "err"), "");
    return svg;
  };
  EXPECT_THAT(render(Dense()), HasSubstr(">with float32 [2,2]<"));
  EXPECT_THAT(render(Dense(), true), HasSubstr(">+ dense/Relu<"));
  EXPECT_THAT(render(Collatz()), HasSubstr(">body<"));
  const std::string odd = render(OddlyNamedModel());
  for (const char* text : {R"(>x&quot;\<)", ">&lt;b&gt;s&amp;amp;<", R"( {x} \N*/ ??/<)",
                           R"(a\nb\xff\x00&quot;]; }<)"}) {
    EXPECT_THAT(odd, HasSubstr(text));
  }
}

// TRACEFN_BROWSER names another Chromium than `chromium`.
class Page : public Tools {
 protected:
  void SetUp() override {
    Tools::SetUp();
    if (const char* browser = std::getenv("TRACEFN_BROWSER")) browser_ = browser;
    if (!Has(browser_)) GTEST_SKIP() << "install Chromium, or set TRACEFN_BROWSER";
  }

  // Opens the page, runs `steps` with page_driver.js, and returns what they say.
  std::string Drive(const std::string& page, const std::string& steps) const {
    const std::string driver = *internal::ReadFile("tracer/inspect/page_driver.js");
    const std::string dom = Run(
        fmt::format(
            "'{}' --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update {} "
            "--user-data-dir=profile --window-size=1400,1000 --dump-dom \"file://$PWD/page.html\"",
            browser_, geteuid() == 0 ? "--no-sandbox" : ""),
        "page.html",
        fmt::format("{}<script>{{ {} drive(() => {{ {} }}); }}</script>", page, driver, steps));
    const size_t start = dom.find("said=") + 5;
    const std::string hex = dom.substr(start, dom.find('=', start) - start);
    std::string said;
    for (size_t i = 0; i < hex.size(); i += 2)
      said += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    return said;
  }

 private:
  std::string browser_ = "chromium";
};

TEST_F(Page, SearchesShowsAndFolds) {
  const std::string said = Drive(dump(Dense(), {.format = "html"}), R"(
      say('nodes', labelsOf('.node'));
      say('grey', labelsOf('.item.pruned'));
      click(item('dense/MatMul'));
      say('panel', panelText());
      click(item('dense'));
      say('folded', labelsOf('.item'));
      press('/');
      type('RELU');
      say('found', labelsOf('.found'));
      press('Enter');
      say('selected', labelsOf('.item.selected'));
      type('ReadVariableOp');
      click(all('#results button')[0]);
      say('parameter', labelsOf('.item.selected') + ' ' + panelText());
      type('nothing');
      say('none', all('#results h3')[0].textContent + labelsOf('.found'));
      item('dense').focus();
      press('Enter');
      say('by key', item('dense').getAttribute('aria-expanded'));

      const before = boxOf('dense');
      click(item('dense'), 50);
      say('dragged', `${Math.round(boxOf('dense').left - before.left)} ${item('dense').getAttribute('aria-expanded')}`);
      fire('wheel', before.left, before.top, {deltaY: -200});
      say('zoomed', boxOf('dense').width > 1.2 * before.width);
      say('requests', performance.getEntriesByType('resource').length);)");
  for (const char* line :
       {"nodes: Identity Tanh dense/MatMul dense/Relu dense/add output_0 x\n", "grey: Tanh\n",
        "x float32 [?,2]", "transpose_b true", "folded: Identity Tanh dense output_0 x\n",
        "found: dense\n", "selected: dense/Relu\n", "parameter: dense/MatMul VarHandleOp",
        "none: No matches\n", "by key: false\n", "dragged: 50 false\n", "zoomed: true\n",
        "requests: 0\n"}) {
    EXPECT_THAT(said, HasSubstr(line));
  }
  EXPECT_THAT(said, HasSubstr(fmt::format("dump_test.cc:{} ", kProductLine)));
}

TEST_F(Page, NamesStayText) {
  const std::string said = Drive(dump(OddlyNamedModel(), {.format = "html"}), R"(
      for (const label of all('.node').map(node => node.getAttribute('aria-label'))) {
        click(item(label));
        say('panel', panelText());
      }
      say('unsupported', labelsOf('.unsupported'));
      say('elements', all('img, b, i, u').length + ' ' + all('script').length);)");
  for (const char* line :
       {R"(Placeholder x"\ )", "Neg <b>s&amp;/script><img src=x onerror=alert(1)> ",
        R"(Exp <b>s&amp;/</script><!-- {x} \N*/ ?)", R"(<u> "</script>"\xff\x00\")",
        R"(unsupported: __proto__/a\nb\xff\x00"]; })", "elements: 0 3\n"}) {
    EXPECT_THAT(said, HasSubstr(line));
  }
}

TEST_F(Page, ShowsBodiesAndColoursThemByTime) {
  const std::string said = Drive(profile(Collatz(), {constant(27)}, {.seconds = 0}).html(), R"(
      say('scopes', labelsOf('.scope'));
      say('overlaps', overlaps());
      say('hottest', Math.max(...all('.timed').map(node => parseInt(node.style.getPropertyValue('--heat')))));
      click(all('#details button').at(-1));
      say('panel', panelText());)");
  EXPECT_THAT(said, ContainsRegex("scopes: body .*while\noverlaps: 0\nhottest: 85\n"));
  EXPECT_THAT(said, ContainsRegex("panel: .* time [0-9.]+ "));
}

TEST_F(Page, GroupsAVeryLongScopeAndDrawsCycles) {
  std::string graph = "node { name: 'n0' op: 'Acme' input: 'n1999' }";
  for (int i = 1; i < 2000; ++i) {
    graph += fmt::format("node {{ name: 'n{}' op: 'Neg' input: ['n{}', '^n{}'] }}", i, i - 1,
                         i - i % 7 - (i % 7 == 0));
  }
  const std::string said = Drive(dump(load_from_buffer(graph), {.format = "html"}), R"(
      say('items', all('.item').length);
      press('/');
      type('n1234');
      press('Enter');
      say('after', `${all('.item').length} ${overlaps()} ${labelsOf('.item.selected')}`);
      say('broken', all('.link').filter(link => link.getAttribute('d').includes('NaN')).length);)");
  EXPECT_EQ(said, "items: 20\nafter: 120 0 n1234\nbroken: 0\n");
}

}  // namespace
}  // namespace tracefn::test
