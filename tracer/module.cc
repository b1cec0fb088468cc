#include "tracefn/tracer/module.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <cxxabi.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <typeinfo>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn {

using namespace internal;

namespace {

constinit std::atomic<uint64_t> modules_made = 0;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// "Dense" for nn::Dense<float>.
std::string ClassName(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled ? demangled.get() : type.name())) {
    depth += (c == '<') - (c == '>');
    if (depth > 0 || c == '>') continue;
    if (IsWordCharacter(c)) {
      name += c;
    } else {
      name.clear();
    }
  }
  return name.empty() ? "Module" : name;
}

// "MyLSTMCell" gives "my_lstm_cell".
std::string SnakeCase(const std::string& name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && name[i - 1] != '_' &&
        (!absl::ascii_isupper(name[i - 1]) || absl::ascii_islower(name[i + 1]))) {
      snake += '_';
    }
    snake += absl::ascii_tolower(name[i]);
  }
  return snake;
}

struct Contents {
  explicit Contents(const Module& root) {
    seen_.insert(&root);
    std::vector<const Module*> pending = {&root};
    while (!pending.empty()) {
      const std::vector<Field> fields = FieldsOf(*pending.back());
      pending.pop_back();
      const auto known = std::ssize(modules);
      Collect(fields);
      pending.insert(pending.end(), modules.rbegin(), modules.rend() - known);
    }
  }

  std::vector<Variable> variables;
  std::vector<const Module*> modules;

 private:
  void Collect(const std::vector<Field>& fields) {
    for (const Field& field : fields) {
      if (field.kind == Field::Kind::kVariable) {
        if (seen_.insert(&VariableAccess::cell(field.variable)).second) {
          variables.push_back(field.variable);
        }
      } else if (field.kind == Field::Kind::kModule) {
        if (seen_.insert(field.module).second) modules.push_back(field.module);
      } else {
        Collect(field.items);
      }
    }
  }

  HashSet<const void*> seen_;
};

std::vector<Variable> Those(std::vector<Variable> variables, bool trainable) {
  std::erase_if(variables, [&](const Variable& one) { return one.trainable() != trainable; });
  return variables;
}

}  // namespace

Module::Module() : id_(++modules_made), outer_scope_(PresentNameScope()) {}

Module::Module(std::string name, SourceLocation location) : Module() {
  if (name.empty() || absl::ascii_isdigit(name[0]) || !std::ranges::all_of(name, IsWordCharacter)) {
    throw ValueError(AtLine(
        fmt::format("'{}' is not a valid module name: it must be an identifier", name), location));
  }
  name_ = std::move(name);
}

Module::Module(const Module& other)
    : id_(++modules_made),
      name_(other.name_),
      outer_scope_(other.outer_scope_),
      listers_(other.listers_) {}

// It keeps its classes, and so its listers, but the traces of its old variables no longer serve.
Module& Module::operator=(const Module& other) {
  id_ = ++modules_made;
  name_ = other.name_;
  outer_scope_ = other.outer_scope_;
  return *this;
}

Module::~Module() = default;

std::string Module::name() const {
  return name_.empty() ? SnakeCase(ClassName(typeid(*this))) : name_;
}

std::vector<Variable> Module::variables() const { return Contents(*this).variables; }

std::vector<Variable> Module::trainable_variables() const { return Those(variables(), true); }

std::vector<Variable> Module::non_trainable_variables() const { return Those(variables(), false); }

std::vector<const Module*> Module::submodules() const { return Contents(*this).modules; }

namespace internal {

uint64_t IdOf(const Module& module) { return module.id_; }

std::vector<Field> FieldsOf(const Module& module) {
  std::vector<Field> fields;
  for (const Module::Lister lister : module.listers_) lister(module, fields);
  std::erase_if(fields, [](const Field& field) { return field.kind == Field::Kind::kOther; });
  std::ranges::stable_sort(fields, {}, &Field::name);
  // A class may reuse the name of a base's field, and a checkpoint needs both.
  HashSet<std::string> names;
  for (Field& field : fields) {
    while (!names.insert(field.name).second) field.name += "_1";
  }
  return fields;
}

void FieldList::Register(Module& module, Module::Lister lister) {
  if (std::ranges::count(module.listers_, lister) == 0) module.listers_.push_back(lister);
}

void NameFields(std::vector<Field>& fields, size_t count, std::string_view names) {
  size_t next = fields.size() - count;
  for (const absl::string_view name : absl::StrSplit(ToAbsl(names), ',')) {
    if (next == fields.size()) break;
    // The last word, as of `this->w`.
    const absl::string_view trimmed = absl::StripAsciiWhitespace(name);
    const auto start = std::find_if_not(trimmed.rbegin(), trimmed.rend(), IsWordCharacter).base();
    fields[next++].name.assign(start != trimmed.end() ? start : trimmed.begin(), trimmed.end());
  }
}

}  // namespace internal
}  // namespace tracefn
