// The type-erased form of a call's arguments, or of its result. None of this is for users.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tracefn/tracer/dtypes.h"

namespace tracefn::internal {

enum class TokenKind : uint8_t {
  // `pointer` is the Tensor, TensorSpec or Literal that stands for a tensor.
  kTensor,
  kSpec,
  kLiteral,

  kNothing,
  kNumber,  // `bits` are its own
  kText,    // `bits` characters at `pointer`
  kObject,  // at `pointer`
  kModule,  // `bits` are its id

  // `bits` children follow, each with its own. A dict's are keys and values in turn.
  kTuple,
  kList,
  kDict,
  kStruct,
  kOptional,
  kVariable,  // its description, which of the call's variables it is, and its handle
  kRagged,    // its components and, if any dimension is uniform, the length of each or -1
  kSparse,    // its components. `pointer` is the SparseTensor or TypeSpec, for its dense shape.
};

struct ObjectOps {
  bool (*equal)(const void* a, const void* b);
  std::shared_ptr<const void> (*copy)(const void* object);
  std::string (*print)(const void* object);
};

template <typename T>
inline constexpr ObjectOps kObjectOps = {
    [](const void* a, const void* b) -> bool {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    },
    [](const void* object) -> std::shared_ptr<const void> {
      return std::make_shared<T>(*static_cast<const T*>(object));
    },
    []([[maybe_unused]] const void* object) -> std::string {
      if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
        return std::to_string(
            +static_cast<std::underlying_type_t<T>>(*static_cast<const T*>(object)));
      } else if constexpr (fmt::is_formattable<T>::value) {
        return fmt::format("{}", *static_cast<const T*>(object));
      } else {
        return "<object>";
      }
    }};

struct TokenType {
  TokenKind kind;
  DType dtype = DType::kInvalid;       // of a number
  const char* member_names = nullptr;  // of a struct: "a, b"
  const ObjectOps* object = nullptr;
};

inline constexpr TokenType kTensorToken = {TokenKind::kTensor};
inline constexpr TokenType kSpecToken = {TokenKind::kSpec};
inline constexpr TokenType kLiteralToken = {TokenKind::kLiteral};
inline constexpr TokenType kTextToken = {TokenKind::kText};
inline constexpr TokenType kModuleToken = {TokenKind::kModule};
inline constexpr TokenType kVariableToken = {TokenKind::kVariable};
inline constexpr TokenType kRaggedToken = {TokenKind::kRagged};
inline constexpr TokenType kSparseToken = {TokenKind::kSparse};
inline constexpr TokenType kSparseSpecToken = {TokenKind::kSparse};

// The `bits` of a tensor whose first dimension is no part of the key.
inline constexpr uint64_t kAnyLength = 1;

// A leaf, or the start of a structure. It owns nothing.
struct KeyToken {
  const TokenType* type;
  const void* pointer;
  uint64_t bits;

  TokenKind kind() const { return type->kind; }
  bool is_tensor() const { return kind() <= TokenKind::kLiteral; }
  bool is_composite() const { return kind() == TokenKind::kRagged || kind() == TokenKind::kSparse; }
  std::string_view text() const { return {static_cast<const char*>(pointer), bits}; }
  size_t children() const { return kind() >= TokenKind::kTuple ? bits : 0; }
};

inline KeyToken TextToken(std::string_view text) { return {&kTextToken, text.data(), text.size()}; }
// ValueError if it is null.
KeyToken TextToken(const char* text);

// A vector that keeps the tokens of most calls off the heap.
class KeyTokens {
 public:
  KeyTokens() {}  // leaves the room uninitialized, which `= default` might not
  KeyTokens(const KeyTokens&) = delete;

  void Add(KeyToken token) {
    if (size_ == capacity_) [[unlikely]]
      Grow();
    data_[size_++] = token;
  }
  std::span<KeyToken> span() { return {data_, size_}; }

 private:
  static constexpr size_t kInlineTokens = 64;

  void Grow();

  KeyToken room_[kInlineTokens];
  std::unique_ptr<KeyToken[]> heap_;
  KeyToken* data_ = room_;
  size_t size_ = 0;
  size_t capacity_ = kInlineTokens;
};

}  // namespace tracefn::internal
