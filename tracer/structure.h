// The types that a tf::function takes and returns, and how it takes them apart.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tracefn/tracer/composite.h"
#include "tracefn/tracer/key_token.h"
#include "tracefn/tracer/operand.h"
#include "tracefn/tracer/variable.h"

// Lets a copyable struct pass in and out of functions. List every member: one that is left out is
// no part of the key, and keeps the value that it had in the trace.
//
//   struct Batch {
//     tf::Tensor images, labels;
//     TRACEFN_STRUCT(images, labels);
//   };
#define TRACEFN_STRUCT(...)                                                    \
  auto tracefn_members() { return ::std::tie(__VA_ARGS__); }                   \
  auto tracefn_members() const { return ::std::tie(__VA_ARGS__); }             \
  static constexpr const char* tracefn_member_names() { return #__VA_ARGS__; } \
  static_assert(true)

namespace tracefn {
class Module;
}

namespace tracefn::internal {

template <typename T>
concept ModuleType = std::is_class_v<T> && std::convertible_to<const T*, const Module*>;

// No other module has had it, and an assignment changes it.
uint64_t IdOf(const Module& module);

// How a call holds a module: unlike other arguments it is not copied.
template <typename M>
struct ModuleArgument {
  ModuleArgument(M& given) : module(&given) {}
  M* module;
};

void FlattenVariable(const Variable& variable, KeyTokens& tokens);

// What a parameter that is declared as a Tensor accepts. Unlike an Operand it does not copy a
// tensor, so it lasts only for the call.
class TensorArgument {
 public:
  TensorArgument(const Tensor& tensor, SourceLocation location = SourceLocation::Here())
      : tensor_(&tensor), location_(location) {}
  template <typename T>
    requires(!std::derived_from<T, Tensor> &&
             (std::convertible_to<const T&, Operand> || std::convertible_to<const T&, Tensor>))
  TensorArgument(const T& value, SourceLocation location = SourceLocation::Here())
      : converted_(std::in_place, value, location),
        tensor_(converted_->tensor()),
        location_(location) {}
  TensorArgument(std::initializer_list<Literal> items,
                 SourceLocation location = SourceLocation::Here())
      : converted_(std::in_place, items, location), location_(location) {}
  TensorArgument(const TensorArgument&) = delete;

  // Null for plain data.
  const Tensor* tensor() const { return tensor_; }
  const Literal& literal() const { return *converted_->literal(); }
  SourceLocation location() const { return location_; }

 private:
  std::optional<Operand> converted_;
  const Tensor* tensor_ = nullptr;
  SourceLocation location_;
};

template <typename T, template <typename...> class Template>
inline constexpr bool kIsA = false;
template <template <typename...> class Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename T>
inline constexpr bool kIsStdArray = false;
template <typename T, size_t N>
inline constexpr bool kIsStdArray<std::array<T, N>> = true;

template <typename T>
concept TupleType = kIsA<T, std::tuple> || kIsA<T, std::pair>;
template <typename T>
concept ListType = kIsA<T, std::vector> || kIsStdArray<T>;
template <typename T>
concept DictType = requires(T& dict, typename T::key_type key) {
  { dict.at(key) } -> std::same_as<typename T::mapped_type&>;
};
template <typename T>
concept StructType = requires(T& value) { value.tracefn_members(); };
template <typename T>
concept NothingType = std::same_as<T, std::nullopt_t> || std::same_as<T, NoneType>;
template <typename T>
concept StringType = std::same_as<T, std::string> || std::same_as<T, std::string_view> ||
                     std::same_as<T, const char*>;
template <typename T>
concept ScalarType = std::is_arithmetic_v<T> && ElementType<T>;

// A key outlives the call, and could not tell when the memory behind one of these changes.
template <typename T>
concept RefersToMemory = std::is_pointer_v<T> || std::ranges::enable_borrowed_range<T> ||
                         requires { typename T::element_type; };

template <typename T>
concept HashableType =
    !RefersToMemory<T> && !std::is_arithmetic_v<T> &&
    (std::same_as<T, TensorShape> || requires(const T& value) { std::hash<T>{}(value); }) &&
    std::copy_constructible<T> && std::equality_comparable<T>;

template <size_t I, typename Tuple>
using MemberType = std::remove_cvref_t<std::tuple_element_t<I, Tuple>>;
template <StructType T>
using MembersOf = decltype(std::declval<T&>().tracefn_members());
template <typename Tuple>
inline constexpr auto kMemberIndices = std::make_index_sequence<std::tuple_size_v<Tuple>>();

template <typename T>
constexpr bool IsTraceable() {
  if constexpr (StructType<T>) {
    return IsTraceable<MembersOf<T>>();
  } else if constexpr (TupleType<T>) {
    return []<size_t... I>(std::index_sequence<I...>) {
      return (IsTraceable<MemberType<I, T>>() && ...);
    }(kMemberIndices<T>);
  } else if constexpr (ListType<T> || kIsA<T, std::optional>) {
    return IsTraceable<typename T::value_type>();
  } else if constexpr (DictType<T>) {
    return IsTraceable<typename T::key_type>() && IsTraceable<typename T::mapped_type>();
  } else {
    return std::same_as<T, Tensor> || std::same_as<T, Variable> || kIsA<T, ModuleArgument> ||
           CompositeType<T> || NothingType<T> || StringType<T> || ScalarType<T> || HashableType<T>;
  }
}

// May be a parameter or the result of a function.
template <typename T>
concept Traceable = IsTraceable<T>();

// T with Leaf<L> in place of each leaf L. A struct stays as it is.
template <typename T, template <typename> class Leaf>
struct MapLeavesOf {
  using Type = Leaf<T>;
};
template <typename T, template <typename> class Leaf>
using MapLeaves = typename MapLeavesOf<std::decay_t<const std::remove_reference_t<T>>, Leaf>::Type;

template <typename... T, template <typename> class Leaf>
struct MapLeavesOf<std::tuple<T...>, Leaf> {
  using Type = std::tuple<MapLeaves<T, Leaf>...>;
};
template <typename A, typename B, template <typename> class Leaf>
struct MapLeavesOf<std::pair<A, B>, Leaf> {
  using Type = std::pair<MapLeaves<A, Leaf>, MapLeaves<B, Leaf>>;
};
template <typename T, size_t N, template <typename> class Leaf>
struct MapLeavesOf<std::array<T, N>, Leaf> {
  using Type = std::array<MapLeaves<T, Leaf>, N>;
};
template <typename T, template <typename> class Leaf>
struct MapLeavesOf<std::vector<T>, Leaf> {
  using Type = std::vector<MapLeaves<T, Leaf>>;
};
template <typename T, template <typename> class Leaf>
struct MapLeavesOf<std::optional<T>, Leaf> {
  using Type = std::optional<MapLeaves<T, Leaf>>;
};
template <template <typename...> class Dict, typename K, typename V, typename... Rest,
          template <typename> class Leaf>
  requires DictType<Dict<K, V, Rest...>>
struct MapLeavesOf<Dict<K, V, Rest...>, Leaf> {
  using Type = std::conditional_t<std::same_as<MapLeaves<V, Leaf>, V>, Dict<K, V, Rest...>,
                                  Dict<K, MapLeaves<V, Leaf>>>;
};

template <typename T>
using CompositeFor =
    std::conditional_t<std::same_as<T, RaggedTensorSpec>, RaggedTensor,
                       std::conditional_t<std::same_as<T, SparseTensorSpec>, SparseTensor, T>>;
template <typename T>
using ParameterLeaf =
    std::conditional_t<std::same_as<T, TensorSpec> || std::same_as<T, VariableSlice>, Tensor,
                       std::conditional_t<StringType<T>, std::string,
                                          std::conditional_t<ModuleType<T>, ModuleArgument<const T>,
                                                             CompositeFor<T>>>>;
template <typename T>
using ResultLeaf = std::conditional_t<ElementType<T> || StringType<T> ||
                                          (std::convertible_to<T, Tensor> && !CompositeType<T>),
                                      Tensor, T>;

// The parameter type that an argument stands for, where none is declared.
template <typename Given>
using ParameterFor = MapLeaves<Given, ParameterLeaf>;
// What a function returns if its body returns T: numbers and strings become tensors.
template <typename T>
using ResultFor = MapLeaves<T, ResultLeaf>;

template <typename T>
constexpr TokenType MakeTokenType() {
  using enum TokenKind;
  if constexpr (StructType<T>) {
    return {.kind = kStruct, .member_names = T::tracefn_member_names()};
  } else if constexpr (TupleType<T>) {
    return {.kind = kTuple};
  } else if constexpr (ListType<T>) {
    return {.kind = kList};
  } else if constexpr (DictType<T>) {
    return {.kind = kDict};
  } else if constexpr (kIsA<T, std::optional>) {
    return {.kind = kOptional};
  } else if constexpr (NothingType<T> || std::same_as<T, Tensor> || std::same_as<T, Variable> ||
                       kIsA<T, ModuleArgument> || CompositeType<T>) {
    return {.kind = kNothing};
  } else if constexpr (ScalarType<T>) {
    return {.kind = kNumber, .dtype = kDTypeOf<T>};
  } else {
    return {.kind = kObject, .object = &kObjectOps<T>};
  }
}

// Its address tells the types of a key apart. That of Tensor stands for one without a value.
template <typename T>
inline constexpr TokenType kTokenType = MakeTokenType<T>();

// Calls visit(key, value) in the order of the keys, however the map keeps them.
template <typename Dict>
void ForEachByKey(const Dict& dict, auto&& visit) {
  if constexpr (requires { typename Dict::key_compare; }) {
    for (const auto& [key, value] : dict) visit(key, value);
  } else {
    std::vector<const typename Dict::value_type*> items;
    items.reserve(dict.size());
    for (const auto& item : dict) items.push_back(&item);
    std::sort(items.begin(), items.end(), [](auto* a, auto* b) { return a->first < b->first; });
    for (const auto* item : items) visit(item->first, item->second);
  }
}

inline KeyToken TensorToken(const Tensor& tensor) {
  return {tensor.has_value() ? &kTensorToken : &kTokenType<Tensor>, &tensor, 0};
}
inline KeyToken TensorToken(const TensorSpec& spec) { return {&kSpecToken, &spec, 0}; }
inline KeyToken TensorToken(const TensorArgument& argument) {
  return argument.tensor() != nullptr ? TensorToken(*argument.tensor())
                                      : KeyToken{&kLiteralToken, &argument.literal(), 0};
}

// Appends the tokens of `given`, which is a T but for its leaves. They point into it.
template <typename T, typename Given>
void Flatten(const Given& given, KeyTokens& tokens) {
  const auto flatten_members = [&]<typename Tuple, size_t... I>(std::type_identity<Tuple>,
                                                                const auto& members,
                                                                std::index_sequence<I...>) {
    tokens.Add({&kTokenType<T>, nullptr, sizeof...(I)});
    (Flatten<MemberType<I, Tuple>>(std::get<I>(members), tokens), ...);
  };
  if constexpr (std::same_as<T, Tensor>) {
    tokens.Add(TensorToken(given));
  } else if constexpr (std::same_as<T, Variable>) {
    FlattenVariable(given, tokens);
  } else if constexpr (CompositeType<T>) {
    FlattenAs<T>(given, tokens);
  } else if constexpr (kIsA<T, ModuleArgument>) {
    tokens.Add({&kModuleToken, nullptr, IdOf(*T(given).module)});
  } else if constexpr (StructType<T>) {
    flatten_members(std::type_identity<MembersOf<T>>(), given.tracefn_members(),
                    kMemberIndices<MembersOf<T>>);
  } else if constexpr (TupleType<T>) {
    flatten_members(std::type_identity<T>(), given, kMemberIndices<T>);
  } else if constexpr (ListType<T>) {
    tokens.Add({&kTokenType<T>, nullptr, given.size()});
    for (const auto& item : given) Flatten<typename T::value_type>(item, tokens);
  } else if constexpr (DictType<T>) {
    tokens.Add({&kTokenType<T>, nullptr, 2 * given.size()});
    ForEachByKey(given, [&](const auto& key, const auto& value) {
      Flatten<typename T::key_type>(key, tokens);
      Flatten<typename T::mapped_type>(value, tokens);
    });
  } else if constexpr (kIsA<T, std::optional>) {
    tokens.Add({&kTokenType<T>, nullptr, given.has_value()});
    if (given) Flatten<typename T::value_type>(*given, tokens);
  } else if constexpr (NothingType<T>) {
    tokens.Add({&kTokenType<T>, nullptr, 0});
  } else if constexpr (StringType<T>) {
    tokens.Add(TextToken(given));
  } else if constexpr (ScalarType<T>) {
    const T number = given;
    uint64_t bits = 0;
    std::memcpy(&bits, &number, sizeof(T));
    tokens.Add({&kTokenType<T>, nullptr, bits});
  } else {
    tokens.Add({&kTokenType<T>, std::addressof(given), 0});
  }
}

// A T like `given`, with make_tensor(leaf) for each of its tensors, in the order of Flatten.
template <typename T, typename Given>
T Rebuild(const Given& given, auto& make_tensor) {
  if constexpr (std::same_as<T, Tensor>) {
    return make_tensor(given);
  } else if constexpr (std::same_as<T, Variable>) {
    return VariableAccess::Make(make_tensor(VariableAccess::handle(given)));
  } else if constexpr (CompositeType<T>) {
    return RebuildComposite<T>(given, make_tensor);
  } else if constexpr (StructType<T>) {
    T copy = given;
    std::apply(
        [&]<typename... Member>(Member&... members) {
          ((members = Rebuild<Member>(members, make_tensor)), ...);
        },
        copy.tracefn_members());
    return copy;
  } else if constexpr (TupleType<T>) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return T{Rebuild<MemberType<I, T>>(std::get<I>(given), make_tensor)...};
    }(kMemberIndices<T>);
  } else if constexpr (kIsStdArray<T>) {
    T items{};
    for (size_t i = 0; i < items.size(); ++i) {
      items[i] = Rebuild<typename T::value_type>(given[i], make_tensor);
    }
    return items;
  } else if constexpr (ListType<T>) {
    T items;
    items.reserve(given.size());
    for (const auto& item : given) {
      items.push_back(Rebuild<typename T::value_type>(item, make_tensor));
    }
    return items;
  } else if constexpr (DictType<T>) {
    T items;
    ForEachByKey(given, [&](const auto& key, const auto& value) {
      items.emplace(key, Rebuild<typename T::mapped_type>(value, make_tensor));
    });
    return items;
  } else if constexpr (kIsA<T, std::optional> && kIsA<Given, std::optional>) {
    return given ? T(Rebuild<typename T::value_type>(*given, make_tensor)) : T();
  } else {
    return T(given);
  }
}

}  // namespace tracefn::internal
