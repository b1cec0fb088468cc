#include <map>
#include <memory>
#include <unordered_map>

#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::test {
namespace {

std::vector<float> Values(const std::vector<Variable>& variables) {
  return Floats(stack(variables));
}

std::vector<std::string> Names(const auto& items) {
  std::vector<std::string> names;
  for (const auto& item : items) {
    if constexpr (requires { item.name(); }) {
      names.push_back(item.name());
    } else {
      names.push_back(item->name());
    }
  }
  return names;
}

struct MyLayer : Module {
  Variable my_var{1.0F};
  std::vector<Variable> my_var_list;
  TRACEFN_FIELDS(my_var, my_var_list);

  MyLayer() {
    for (int i = 0; i < 10; ++i) my_var_list.emplace_back(static_cast<float>(i));
  }
};

struct MyOtherLayer : Module {
  MyLayer sublayer;
  Variable my_other_var{10.0F};
  TRACEFN_FIELDS(sublayer, my_other_var);
};

struct Dense : Module {
  Variable w, b;
  TRACEFN_FIELDS(w, b);

  Dense(int in, int out) : Module("dense") {
    auto scope = name_scope();
    w = Variable(ones({in, out}), {.name = "w"});
    b = Variable(zeros({out}), {.name = "b"});
  }
  Tensor operator()(Tensor x) const {
    return with_name_scope([&] { return nn::relu(matmul(x, w) + b); });
  }
};

struct Mlp : Module {
  std::vector<Dense> layers;
  TRACEFN_FIELDS(layers);

  Mlp(int in, const std::vector<int>& sizes) : Module("mlp") {
    auto scope = name_scope();
    for (int size : sizes) layers.emplace_back(std::exchange(in, size), size);
  }
  Tensor operator()(Tensor x) const {
    return with_name_scope([&] {
      for (const auto& layer : layers) x = layer(x);
      return x;
    });
  }
};

struct Leaf : Module {
  Variable v;
  TRACEFN_FIELDS(v);
  Leaf(float value, std::string name) : Module(std::move(name)), v(value) {}
};

std::vector<std::string> NodeNames(const ConcreteFunction& function) {
  std::vector<std::string> names;
  for (const auto& node : internal::ConcreteAccess::Get(function).source().nodes) {
    names.push_back(node.name);
  }
  return names;
}

TEST(Module, HasTheTwelveVariablesOfTheReference) {
  const MyOtherLayer module;
  EXPECT_THAT(Values(module.variables()), ElementsAre(10, 1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(module.name(), "my_other_layer");
  EXPECT_THAT(module.submodules(), ElementsAre(&module.sublayer));
}

TEST(Module, ScopesItsVariablesAndNodes) {
  const Mlp mlp(2, {3, 1});
  EXPECT_THAT(Names(mlp.variables()),
              ElementsAre("mlp/dense/b:0", "mlp/dense/w:0", "mlp/dense/b:0", "mlp/dense/w:0"));
  const auto f = function([&](Tensor x) { return mlp(x); });
  EXPECT_THAT(NodeNames(f.get_concrete_function(Ones({1, 2}))),
              testing::IsSupersetOf({"mlp/dense/MatMul", "mlp/dense/MatMul/ReadVariableOp",
                                     "mlp/dense/MatMul_1", "mlp/dense/Relu_1", "Identity"}));
  EXPECT_THAT(Floats(f(Ones({1, 2}))), ElementsAre(6));
  EXPECT_THAT(Floats(mlp(Ones({1, 2}))), ElementsAre(6));
}

TEST(Module, ReopeningAPlainScopeMakesAnother) {
  const auto f = function([](Tensor x) {
    for (int i = 0; i < 2; ++i) {
      const name_scope scope("s");
      x = -x;
    }
    return x;
  });
  EXPECT_THAT(NodeNames(f.get_concrete_function(1)), testing::IsSupersetOf({"s/Neg", "s_1/Neg"}));
  EXPECT_THAT([] { const name_scope scope("a b"); }, Raises<ValueError>("not a valid"));
}

template <typename T>
struct MyLSTMCell2D : Module {};

TEST(Module, ItsNameIsAnIdentifier) {
  EXPECT_EQ(MyLSTMCell2D<std::vector<int>>().name(), "my_lstm_cell2_d");
  EXPECT_EQ(Module().name(), "module");
  EXPECT_THAT([] { Module("two words"); }, Raises<ValueError>("not a valid module name"));
}

TEST(Module, OrdersByFieldNameAndListsEachOnce) {
  struct Parent : Module {
    Leaf inner{5, "inner"};
    const Module* owner = nullptr;
    Variable v{4.0F};
    TRACEFN_FIELDS(inner, owner, v);
    Parent() : Module("a") {}
  };
  struct Root : Module {
    Leaf b{6, "b"};
    Parent a;
    Variable l2{2.0F}, l10{1.0F}, shared = l2, unset;
    Variable m{3.0F, {.trainable = false}};
    Tensor tensor = constant(0.0F);
    TRACEFN_FIELDS(b, a, l2, l10, m, shared, unset, tensor);
  } root;
  root.a.owner = &root;
  EXPECT_THAT(Values(root.variables()), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(Values(root.trainable_variables()), ElementsAre(1, 2, 4, 5, 6));
  EXPECT_THAT(Values(root.non_trainable_variables()), ElementsAre(3));
  EXPECT_THAT(Names(root.submodules()), ElementsAre("a", "b", "inner"));
}

struct Pair {
  Variable z, y;
  TRACEFN_STRUCT(z, y);
};

TEST(Module, LooksThroughContainersAndPointers) {
  struct Holder : Module {
    std::unordered_map<std::string, Variable> a = {{"y", Variable(2.0F)}, {"x", Variable(1.0F)}};
    std::tuple<int, std::optional<Variable>> b{0, Variable(3.0F)};
    Pair c{Variable(5.0F), Variable(4.0F)};
    std::variant<int, Variable> d{Variable(6.0F)};
    std::unique_ptr<Module> e = std::make_unique<Leaf>(7, "e");
    std::map<int, std::vector<std::shared_ptr<Leaf>>> f = {
        {1, {nullptr, std::make_shared<Leaf>(8, "f")}}};
    std::vector<float> g = {1, 2};
    std::string h = "text";
    TRACEFN_FIELDS(a, b, c, d, e, f, g, h);
  };
  EXPECT_THAT(Values(Holder().variables()), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

class Derived : public Leaf {
 public:
  Derived() : Leaf(2, "derived") {}

 private:
  Variable own_{1.0F};
  TRACEFN_FIELDS(own_);
};

TEST(Module, KeepsTheFieldsOfItsBasesThroughCopiesAndMoves) {
  Derived original;
  const Derived copy = original;
  const Derived moved = std::move(original);
  EXPECT_THAT(Values(copy.variables()), ElementsAre(1, 2));
  EXPECT_THAT(Values(moved.variables()), ElementsAre(1, 2));
  EXPECT_THAT(Values(Leaf(copy).variables()), ElementsAre(2));
  Derived assigned;
  static_cast<Leaf&>(assigned) = Leaf(3, "other");
  EXPECT_THAT(Values(assigned.variables()), ElementsAre(1, 3));
}

TEST(Module, AsAnArgumentIsKeyedByIdentity) {
  const auto f = function([](const Leaf& leaf, Tensor x) { return leaf.v * x; });
  const auto generic = function([](const auto& leaf) { return leaf.v + 0; });
  for (int i = 1; i <= 2; ++i) {
    const Leaf leaf(static_cast<float>(i), "leaf");  // at the same address each time
    EXPECT_EQ(f(leaf, 10.0F).item<float>(), 10 * i);
    EXPECT_EQ(f(leaf, 20.0F).item<float>(), 20 * i);
    EXPECT_EQ(f.get_concrete_function(leaf, 1.0F)(3.0F)[0].item<float>(), 3 * i);
    EXPECT_EQ(generic(leaf).item<float>(), i);
  }
  EXPECT_EQ(f.trace_count(), 2);
}

TEST(Module, MayBuildItselfInTheFirstTrace) {
  struct Lazy : Module {
    std::unique_ptr<Dense> dense;
    TRACEFN_FIELDS(dense);
  } lazy;
  const auto f = function([](Lazy& module, Tensor x) {
    const auto scope = module.name_scope();
    if (!module.dense) module.dense = std::make_unique<Dense>(x.shape()[1], 1);
    return (*module.dense)(x);
  });
  EXPECT_THAT(Floats(f(lazy, Ones({1, 3}))), ElementsAre(3));
  EXPECT_THAT(Names(lazy.variables()), ElementsAre("lazy/dense/b:0", "lazy/dense/w:0"));
}

}  // namespace
}  // namespace tracefn::test
