// A named holder of variables and of other modules.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tracefn/tracer/name_scope.h"
#include "tracefn/tracer/structure.h"
#include "tracefn/tracer/variable.h"

// Lists the members of a module that may hold variables or modules, directly or through containers,
// tuples, optionals, pointers and structs with TRACEFN_STRUCT. Those of base classes stay listed.
//
//   struct Dense : tf::Module {
//     tf::Variable w, b;
//     TRACEFN_FIELDS(w, b);
//   };
#define TRACEFN_FIELDS(...)                                                                 \
  friend struct ::tracefn::internal::FieldList;                                             \
  void tracefn_list_fields(::std::vector<::tracefn::internal::Field>& tracefn_list) const { \
    ::tracefn::internal::AddFields(tracefn_list, #__VA_ARGS__, __VA_ARGS__);                \
  }                                                                                         \
  [[no_unique_address]] ::tracefn::internal::FieldList tracefn_field_list { this }

namespace tracefn {

namespace internal {

// A member of a module, or an item of one.
struct Field {
  // kUnset is a Variable without a value, or an empty pointer or optional.
  enum class Kind { kOther, kUnset, kVariable, kModule, kList, kDict };

  Kind kind = Kind::kOther;
  std::string name = {};  // an item's is its index or its key
  Variable variable = {};
  const Module* module = nullptr;
  std::vector<Field> items = {};  // a dict's, in the order of their keys
};

// Those of all its classes, sorted by name. Fields of kind kOther are left out, but such items
// stay.
std::vector<Field> FieldsOf(const Module& module);

struct FieldList;

}  // namespace internal

// Copies share their variables. As a parameter of a tf::function, take a module by reference: each
// object then has traces of its own.
class Module {
 public:
  // The name must be an identifier, and need not be unique. By default it is that of the class, in
  // snake case.
  Module();
  explicit Module(std::string name, SourceLocation location = SourceLocation::Here());
  Module(const Module& other);
  Module& operator=(const Module& other);
  virtual ~Module();

  std::string name() const;

  // Its own first, by the names of their fields; then those of each submodule, depth first. One
  // that is shared comes once.
  std::vector<Variable> variables() const;
  std::vector<Variable> trainable_variables() const;
  std::vector<Variable> non_trainable_variables() const;
  // Its children, then theirs.
  std::vector<const Module*> submodules() const;

  // The scope "<name>/", within the one in which the module was made.
  tracefn::name_scope name_scope(SourceLocation location = SourceLocation::Here()) const {
    return tracefn::name_scope(outer_scope_ + name() + '/', location);
  }
  template <typename F>
  decltype(auto) with_name_scope(F&& body, SourceLocation location = SourceLocation::Here()) const {
    const auto scope = name_scope(location);
    return std::forward<F>(body)();
  }

 private:
  friend struct internal::FieldList;
  friend std::vector<internal::Field> internal::FieldsOf(const Module& module);
  friend uint64_t internal::IdOf(const Module& module);

  using Lister = void (*)(const Module& module, std::vector<internal::Field>& fields);

  uint64_t id_;
  std::string name_;
  std::string outer_scope_;
  std::vector<Lister> listers_;  // one for each of its classes that has fields
};

namespace internal {

// Making one tells the module of a class's fields. A virtual function would hide those of a base.
struct FieldList {
  template <typename T>
  explicit FieldList(T* self) {
    Register(*self, [](const Module& module, std::vector<Field>& fields) {
      // A sliced copy has the listers of classes that it lacks.
      if (const T* typed = dynamic_cast<const T*>(&module)) typed->tracefn_list_fields(fields);
    });
  }
  static void Register(Module& module, Module::Lister lister);
};

// Names the last `count` fields by `names`, which is like "a, b".
void NameFields(std::vector<Field>& fields, size_t count, std::string_view names);

template <typename T>
Field ToField(const T& value);

void AddFields(std::vector<Field>& fields, std::string_view names, const auto&... members) {
  (fields.push_back(ToField(members)), ...);
  NameFields(fields, sizeof...(members), names);
}

template <typename T>
concept PointerLike = requires(const T& pointer) {
  *pointer;
  static_cast<bool>(pointer);
} && !std::is_array_v<T> && !std::is_function_v<std::remove_pointer_t<T>>;

template <typename T>
concept ItemRange = !std::convertible_to<const T&, std::string_view> && requires(const T& range) {
  std::end(range);
  requires !std::is_arithmetic_v<std::remove_cvref_t<decltype(*std::begin(range))>>;
};

template <typename T>
Field ToField(const T& value) {
  using enum Field::Kind;
  Field field;
  const auto append = [&](const auto& item) {
    field.items.push_back(ToField(item));
    field.items.back().name = std::to_string(field.items.size() - 1);
  };
  if constexpr (std::same_as<T, Variable>) {
    field = {.kind = value.has_value() ? kVariable : kUnset, .variable = value};
  } else if constexpr (ModuleType<T>) {
    field = {.kind = kModule, .module = &value};
  } else if constexpr (StructType<T>) {
    field.kind = kDict;
    std::apply(
        [&](const auto&... all) { AddFields(field.items, T::tracefn_member_names(), all...); },
        value.tracefn_members());
    std::ranges::sort(field.items, {}, &Field::name);
  } else if constexpr (DictType<T>) {
    field.kind = kDict;
    ForEachByKey(value, [&]<typename Key>(const Key& key, const auto& item) {
      append(item);
      if constexpr (std::is_enum_v<Key>) {
        field.items.back().name = std::to_string(static_cast<int64_t>(key));
      } else {
        field.items.back().name = fmt::format("{}", key);
      }
    });
  } else if constexpr (TupleType<T>) {
    field.kind = kList;
    std::apply([&](const auto&... items) { (append(items), ...); }, value);
  } else if constexpr (kIsA<T, std::variant>) {
    field = std::visit([](const auto& held) { return ToField(held); }, value);
  } else if constexpr (kIsA<T, std::reference_wrapper>) {
    field = ToField(value.get());
  } else if constexpr (PointerLike<T>) {
    field = value ? ToField(*value) : Field{.kind = kUnset};
  } else if constexpr (ItemRange<T>) {
    field.kind = kList;
    for (const auto& item : value) append(item);
  }
  return field;
}

}  // namespace internal
}  // namespace tracefn
