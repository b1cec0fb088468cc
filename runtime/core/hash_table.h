// HashMap and HashSet, for all hashing in the library. Abseil's tables are corrupt after an
// allocation fails in them, and the standard ones allocate for each entry.
//
// An insertion that throws changes nothing. Entries lie in one array, in the order of insertion
// until one is erased, so inserting and erasing both invalidate references and iterators.
#pragma once

#include <absl/hash/hash.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracefn::internal {

// From hashes to the positions of entries, by linear probing.
class HashIndex {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  // The position with this hash that `matches` accepts, or kNone.
  uint32_t Find(uint32_t hash, const auto& matches) const {
    if (slots_.empty()) return kNone;
    for (size_t i = Wrap(hash);; i = Wrap(i + 1)) {
      const Slot slot = slots_[i];
      if (slot.position == kNone || (slot.hash == hash && matches(slot.position))) {
        return slot.position;
      }
    }
  }

  void Reserve(size_t entries) {
    if (entries > slots_.size() / 2) Grow(entries);
  }
  // There must be room for it.
  void Add(uint32_t hash, uint32_t position) noexcept;
  void Remove(uint32_t hash, uint32_t position) noexcept;
  void Clear() noexcept;

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t position = kNone;
  };

  size_t Wrap(size_t slot) const { return slot & (slots_.size() - 1); }
  void Grow(size_t entries);

  std::vector<Slot> slots_;  // a power of two of them, and at least half free
};

// What maps and sets share. An entry is a key, or a pair that starts with one.
template <typename Key, typename Entry>
class HashTable {
  static constexpr bool kIsSet = std::is_same_v<Key, Entry>;

 public:
  using value_type = Entry;
  using const_iterator = const Entry*;
  using iterator = std::conditional_t<kIsSet, const Entry*, Entry*>;  // keys must not be changed
  // Looking for a string copies none.
  using Lookup = std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, Key>;

  HashTable() = default;
  HashTable(std::initializer_list<Entry> entries) { insert(entries.begin(), entries.end()); }
  template <typename Iterator>
  HashTable(Iterator first, Iterator last) {
    insert(first, last);
  }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  iterator begin() { return entries_.data(); }
  iterator end() { return begin() + size(); }
  const_iterator begin() const { return entries_.data(); }
  const_iterator end() const { return begin() + size(); }

  iterator find(const Lookup& key) { return begin() + PositionOf(key, HashOf(key)); }
  const_iterator find(const Lookup& key) const { return begin() + PositionOf(key, HashOf(key)); }
  bool contains(const Lookup& key) const { return find(key) != end(); }

  std::pair<iterator, bool> insert(Entry entry) {
    return FindOrAdd(KeyOf(entry), std::move(entry));
  }
  template <typename Iterator>
  void insert(Iterator first, Iterator last) {
    for (; first != last; ++first) insert(Entry(*first));
  }

  // The last entry takes its place.
  void erase(const_iterator entry) {
    const auto position = static_cast<uint32_t>(entry - begin());
    const auto last = static_cast<uint32_t>(size() - 1);
    index_.Remove(HashOf(KeyOf(*entry)), position);
    if (position != last) {
      const uint32_t hash = HashOf(KeyOf(entries_.back()));
      index_.Remove(hash, last);
      index_.Add(hash, position);
      entries_[position] = std::move(entries_.back());
    }
    entries_.pop_back();
  }
  bool erase(const Lookup& key) {
    const const_iterator entry = find(key);
    if (entry == end()) return false;
    erase(entry);
    return true;
  }
  void erase_if(const auto& is_unwanted) {
    for (size_t i = size(); i-- > 0;) {
      if (is_unwanted(entries_[i])) erase(&entries_[i]);
    }
  }

  void reserve(size_t entries) {
    index_.Reserve(entries);
    entries_.reserve(entries);
  }
  void clear() {
    index_.Clear();
    entries_.clear();
  }

 protected:
  // Makes an entry of `parts` unless there is one with this key.
  template <typename... Parts>
  std::pair<iterator, bool> FindOrAdd(const Lookup& key, Parts&&... parts) {
    const uint32_t hash = HashOf(key);
    const size_t position = PositionOf(key, hash);
    if (position < size()) return {begin() + position, false};
    index_.Reserve(position + 1);
    entries_.emplace_back(std::forward<Parts>(parts)...);
    index_.Add(hash, static_cast<uint32_t>(position));
    return {begin() + position, true};
  }

 private:
  static const Key& KeyOf(const Entry& entry) {
    if constexpr (kIsSet) {
      return entry;
    } else {
      return entry.first;
    }
  }

  static uint32_t HashOf(const Lookup& key) {
    if constexpr (std::is_same_v<Lookup, std::string_view>) {
      return static_cast<uint32_t>(absl::Hash<absl::string_view>()({key.data(), key.size()}));
    } else {
      return static_cast<uint32_t>(absl::Hash<Lookup>()(key));
    }
  }

  // size() if there is none.
  size_t PositionOf(const Lookup& key, uint32_t hash) const {
    const uint32_t position =
        index_.Find(hash, [&](uint32_t candidate) { return KeyOf(entries_[candidate]) == key; });
    return position != HashIndex::kNone ? position : size();
  }

  HashIndex index_;
  std::vector<Entry> entries_;
};

[[noreturn]] void ThrowMissingKey();

template <typename Key>
using HashSet = HashTable<Key, Key>;

template <typename Key, typename Value>
class HashMap : public HashTable<Key, std::pair<Key, Value>> {
  using Table = HashTable<Key, std::pair<Key, Value>>;

 public:
  using Table::Table;
  using typename Table::iterator;
  using typename Table::Lookup;

  // Neither changes an entry that is there.
  template <typename Given = Key, typename... Arguments>
  std::pair<iterator, bool> try_emplace(Given&& key, Arguments&&... arguments) {
    return this->FindOrAdd(key, std::piecewise_construct,  // NOLINT(*-after-move)
                           std::forward_as_tuple(std::forward<Given>(key)),
                           std::forward_as_tuple(std::forward<Arguments>(arguments)...));
  }
  template <typename Given = Key>
  std::pair<iterator, bool> emplace(Given&& key, Value value) {
    return try_emplace(std::forward<Given>(key), std::move(value));
  }

  template <typename Given = Key>
  Value& operator[](Given&& key) {
    return try_emplace(std::forward<Given>(key)).first->second;
  }

  // Throws std::out_of_range if there is none.
  Value& at(const Lookup& key) { return const_cast<Value&>(std::as_const(*this).at(key)); }
  const Value& at(const Lookup& key) const {
    const auto entry = this->find(key);
    if (entry == this->end()) ThrowMissingKey();
    return entry->second;
  }
};

}  // namespace tracefn::internal
