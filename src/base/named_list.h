#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>

namespace saccade {

// Items in the order in which they came, each found, replaced or removed by name in constant time.
template <typename Item>
class NamedList {
 public:
  NamedList() = default;
  NamedList(NamedList&&) noexcept = default;
  NamedList& operator=(NamedList&&) noexcept = default;

  // These two give null when there is none.
  Item* find(const std::string& name) {
    const auto found = places_.find(name);
    return found == places_.end() ? nullptr : &*found->second;
  }
  const Item* find(const std::string& name) const {
    const auto found = places_.find(name);
    return found == places_.end() ? nullptr : &*found->second;
  }

  // One that replaces another takes its place.
  Item& put(const std::string& name, Item item) {
    if (Item* old = find(name)) {
      return *old = std::move(item);
    }
    return *places_.emplace(name, items_.insert(items_.end(), std::move(item))).first->second;
  }

  void erase(const std::string& name) {
    if (const auto place = places_.extract(name)) {
      items_.erase(place.mapped());
    }
  }

  std::size_t size() const { return items_.size(); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::list<Item> items_;
  std::unordered_map<std::string, typename std::list<Item>::iterator> places_;
};

}  // namespace saccade
