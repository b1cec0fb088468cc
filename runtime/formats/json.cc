#include "tracefn/runtime/formats/json.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tracefn/runtime/core/unicode.h"

namespace tracefn::internal {
namespace {

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

constexpr char32_t kEscapedBytes = 0xdc00;
// Of objects and arrays: two for each of the levels that the other forms allow.
constexpr int kMaxNesting = 200;

std::string RealJson(auto value) {
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Infinity")" : R"("-Infinity")";
  // Many readers take "-0" for an integer, and lose its sign.
  return value == 0 && std::signbit(value) ? "-0.0" : fmt::format("{}", value);
}

// Item `i` of a repeated field, or with a negative `i` the field itself.
#define GET(Type) \
  (i < 0 ? reflection.Get##Type(message, &field) : reflection.GetRepeated##Type(message, &field, i))

std::string ScalarJson(const Message& message, const Field& field, int i) {
  const auto& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return std::to_string(GET(Int32));
    case Field::CPPTYPE_UINT32:
      return std::to_string(GET(UInt32));
    case Field::CPPTYPE_INT64:
      return fmt::format(R"("{}")", GET(Int64));
    case Field::CPPTYPE_UINT64:
      return fmt::format(R"("{}")", GET(UInt64));
    case Field::CPPTYPE_FLOAT:
      return RealJson(GET(Float));
    case Field::CPPTYPE_DOUBLE:
      return RealJson(GET(Double));
    case Field::CPPTYPE_BOOL:
      return GET(Bool) ? "true" : "false";
    case Field::CPPTYPE_ENUM: {
      const auto* known = field.enum_type()->FindValueByNumber(GET(EnumValue));
      return known != nullptr ? JsonString(std::string(known->name()))
                              : std::to_string(GET(EnumValue));
    }
    default:
      return field.type() == Field::TYPE_BYTES ? '"' + absl::Base64Escape(GET(String)) + '"'
                                               : JsonString(GET(String));
  }
}

class Writer {
 public:
  std::string Write(const Message& message) && {
    WriteMessage(message);
    json_ += '\n';
    return std::move(json_);
  }

 private:
  void WriteItems(std::string_view brackets, size_t count, bool on_lines, const auto& write_item) {
    json_ += brackets[0];
    indent_ += 2;
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) json_ += on_lines ? "," : ", ";
      if (on_lines) json_.append("\n").append(indent_, ' ');
      write_item(static_cast<int>(i));
    }
    indent_ -= 2;
    if (on_lines && count > 0) json_.append("\n").append(indent_, ' ');
    json_ += brackets[1];
  }

  void WriteMessage(const Message& message) {
    std::vector<const Field*> fields;
    message.GetReflection()->ListFields(message, &fields);
    const bool is_short = fields.size() == 1 && fields[0]->message_type() == nullptr;
    WriteItems("{}", fields.size(), !is_short, [&](int i) {
      json_ += JsonString(std::string(fields[i]->json_name())) + ": ";
      WriteField(message, *fields[i]);
    });
  }

  void WriteField(const Message& message, const Field& field) {
    if (!field.is_repeated()) return WriteValue(message, field, -1);
    const int count = message.GetReflection()->FieldSize(message, &field);
    if (!field.is_map()) {
      return WriteItems("[]", count, field.message_type() != nullptr,
                        [&](int i) { WriteValue(message, field, i); });
    }
    std::vector<std::pair<std::string, const Message*>> entries;
    for (int i = 0; i < count; ++i) {
      const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
      const std::string key = ScalarJson(entry, *field.message_type()->map_key(), -1);
      entries.emplace_back(key.starts_with('"') ? key : JsonString(key), &entry);
    }
    std::ranges::sort(entries);
    WriteItems("{}", count, true, [&](int i) {
      json_ += entries[i].first + ": ";
      WriteValue(*entries[i].second, *field.message_type()->map_value(), -1);
    });
  }

  void WriteValue(const Message& message, const Field& field, int i) {
    const auto& reflection = *message.GetReflection();
    if (field.message_type() != nullptr) return WriteMessage(GET(Message));
    json_ += ScalarJson(message, field, i);
  }

  std::string json_;
  size_t indent_ = 0;
};

#undef GET

#define SET(Type, value)                                                \
  (field.is_repeated() ? reflection.Add##Type(&message, &field, value)  \
                       : reflection.Set##Type(&message, &field, value), \
   true)

// Numbers may come in quotes or without. False if the word does not suit the field.
bool SetScalar(Message& message, const Field& field, const std::string& word) {
  const auto& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32: {
      int32_t value = 0;
      return absl::SimpleAtoi(word, &value) && SET(Int32, value);
    }
    case Field::CPPTYPE_UINT32: {
      uint32_t value = 0;
      return absl::SimpleAtoi(word, &value) && SET(UInt32, value);
    }
    case Field::CPPTYPE_INT64: {
      int64_t value = 0;
      return absl::SimpleAtoi(word, &value) && SET(Int64, value);
    }
    case Field::CPPTYPE_UINT64: {
      uint64_t value = 0;
      return absl::SimpleAtoi(word, &value) && SET(UInt64, value);
    }
    case Field::CPPTYPE_FLOAT: {
      float value = 0;
      return absl::SimpleAtof(word, &value) && SET(Float, value);
    }
    case Field::CPPTYPE_DOUBLE: {
      double value = 0;
      return absl::SimpleAtod(word, &value) && SET(Double, value);
    }
    case Field::CPPTYPE_BOOL:
      return (word == "true" || word == "false") && SET(Bool, word == "true");
    case Field::CPPTYPE_ENUM: {
      const auto* known = field.enum_type()->FindValueByName(word);
      int32_t value = known != nullptr ? known->number() : 0;
      return (known != nullptr || absl::SimpleAtoi(word, &value)) && SET(EnumValue, value);
    }
    default: {
      if (field.type() != Field::TYPE_BYTES) return SET(String, word);
      std::string bytes;
      return (absl::Base64Unescape(word, &bytes) || absl::WebSafeBase64Unescape(word, &bytes)) &&
             SET(String, bytes);
    }
  }
}

#undef SET

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), rest_(text) {}

  absl::Status Read(Message& message) && {
    RETURN_IF_ERROR(ReadMessage(message));
    SkipSpace();
    return rest_.empty() ? absl::OkStatus() : Expected("the end of the text");
  }

 private:
  absl::Status Expected(std::string_view what) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n');
    return InvalidArgument("cannot parse the JSON at line {}: expected {}", line, what);
  }

  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool Sees(std::string_view token) {
    SkipSpace();
    return rest_.starts_with(token);
  }

  bool Take(std::string_view token) {
    if (!Sees(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  // After the backslash of "\u0041".
  bool TakeCodeUnit(char32_t& unit) {
    uint32_t value = 0;
    if (rest_.size() < 5 || rest_[0] != 'u' ||
        !std::ranges::all_of(rest_.substr(1, 4), absl::ascii_isxdigit) ||
        !absl::SimpleHexAtoi(ToAbsl(rest_.substr(1, 4)), &value)) {
      return false;
    }
    rest_.remove_prefix(5);
    unit = value;
    return true;
  }

  bool TakeEscape(std::string& word) {
    const size_t simple = rest_.empty() ? 8 : std::string_view(R"("\/bfnrt)").find(rest_[0]);
    if (simple < 8) {
      word += "\"\\/\b\f\n\r\t"[simple];
      rest_.remove_prefix(1);
      return true;
    }
    char32_t unit = 0;
    if (!TakeCodeUnit(unit)) return false;
    if (unit >= 0xd800 && unit < 0xdc00) {
      char32_t low = 0;
      if (!rest_.starts_with('\\')) return false;
      rest_.remove_prefix(1);
      if (!TakeCodeUnit(low) || low < 0xdc00 || low > 0xdfff) return false;
      unit = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
    }
    if (unit >= kEscapedBytes + 0x80 && unit <= kEscapedBytes + 0xff) {
      word += static_cast<char>(unit - kEscapedBytes);
    } else {
      AppendUtf8(unit, word);
    }
    return true;
  }

  // A string's content, or a number or a keyword as it is spelt.
  absl::StatusOr<std::string> ReadWord() {
    if (!Take("\"")) {
      std::string word(rest_.substr(0, rest_.find_first_of(" \t\r\n,:[]{}\"")));
      rest_.remove_prefix(word.size());
      if (word.empty()) return Expected("a value");
      return word;
    }
    for (std::string word;;) {
      const auto stop = std::ranges::find_if(rest_, [](char c) { return c == '"' || c == '\\'; });
      if (stop == rest_.end()) return Expected("the end of the string");
      word.append(rest_.begin(), stop);
      rest_ = {stop + 1, rest_.end()};
      if (*stop == '"') return word;
      if (!TakeEscape(word)) return Expected("a valid escape");
    }
  }

  // `read_item` is given the key of an object's member.
  using ItemReader = absl::FunctionRef<absl::Status(const std::string&)>;
  absl::Status ReadItems(std::string_view brackets, ItemReader read_item) {
    if (!Take(brackets.substr(0, 1))) return Expected(fmt::format("'{}'", brackets[0]));
    if (++depth_ > kMaxNesting) {
      return Expected(fmt::format("no nesting past the limit of {} levels", kMaxNesting));
    }
    for (bool first = true; !Take(brackets.substr(1)); first = false) {
      if (!first && !Take(",")) return Expected(fmt::format("',' or '{}'", brackets[1]));
      std::string key;
      if (brackets == "{}") {
        ASSIGN_OR_RETURN(key, ReadWord());
        if (!Take(":")) return Expected("':'");
      }
      RETURN_IF_ERROR(read_item(key));
    }
    --depth_;
    return absl::OkStatus();
  }

  absl::Status SkipValue() {
    if (!Sees("{") && !Sees("[")) return ReadWord().status();
    return ReadItems(Sees("{") ? "{}" : "[]", [&](const std::string&) { return SkipValue(); });
  }

  absl::Status ReadMessage(Message& message) {
    return ReadItems("{}", [&](const std::string& key) {
      const Field* field = message.GetDescriptor()->FindFieldByCamelcaseName(key);
      if (field == nullptr) field = message.GetDescriptor()->FindFieldByName(key);
      if (field == nullptr || Sees("null")) return SkipValue();
      if (!field->is_repeated()) return ReadValue(message, *field);
      return ReadItems(field->is_map() ? "{}" : "[]", [&](const std::string& map_key) {
        if (!field->is_map()) return ReadValue(message, *field);
        Message& entry = *message.GetReflection()->AddMessage(&message, field);
        if (!SetScalar(entry, *field->message_type()->map_key(), map_key)) return Misfit(*field);
        return ReadValue(entry, *field->message_type()->map_value());
      });
    });
  }

  absl::Status ReadValue(Message& message, const Field& field) {
    const auto& reflection = *message.GetReflection();
    if (field.message_type() != nullptr) {
      return ReadMessage(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                             : *reflection.MutableMessage(&message, &field));
    }
    ASSIGN_OR_RETURN(const std::string word, ReadWord());
    return SetScalar(message, field, word) ? absl::OkStatus() : Misfit(field);
  }

  absl::Status Misfit(const Field& field) const {
    return Expected(fmt::format("a value that suits '{}'", std::string(field.json_name())));
  }

  const std::string_view text_;
  std::string_view rest_;
  int depth_ = 0;
};

}  // namespace

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (byte == '"' || byte == '\\') json += '\\';
    if (length == 0 || byte < ' ' || byte == '<' || byte == 0x7f) {
      json += fmt::format("\\u{:04x}", uint32_t{length == 0 ? kEscapedBytes + byte : byte});
    } else {
      json += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return json + '"';
}

std::string MessageJson(const Message& message) { return Writer().Write(message); }

absl::Status ParseMessageJson(std::string_view text, Message& message) {
  return Reader(text).Read(message);
}

}  // namespace tracefn::internal
