#include "apps/files/shard_index.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "apps/files/near_names.h"
#include "apps/files/terminal_text.h"

namespace widen::files {
namespace {

using nlohmann::json;

json weight_map(const std::string &index) {
  json whole = json::parse(index, nullptr, false);
  const auto map = whole.find("weight_map");
  if (map == whole.end() || !map->is_object())
    throw std::invalid_argument("it is not the index of a checkpoint: JSON with a weight_map");
  return std::move(*map);
}

// Messages will name the shard as it is, so it may hold no control character.
std::string shard_of(const std::string &tensor, const json &named) {
  const std::filesystem::path shard = named.is_string() ? named.get<std::string>() : "";
  if (shard.empty() || shard.is_absolute() || std::count(shard.begin(), shard.end(), "..") != 0 ||
      terminal_safe(shard.native()) != shard.native()) {
    throw std::invalid_argument("it puts tensor " + printable(tensor) + " in " +
                                printable(shard.native()) + ", which is no file in its folder");
  }
  return shard;
}

}  // namespace

std::string find_shard(const std::string &index, std::optional<std::string> &tensor) {
  const json map = weight_map(index);
  std::vector<std::string_view> names;
  for (auto item = map.begin(); item != map.end(); ++item) names.emplace_back(item.key());
  tensor = std::string(names[find_tensor(tensor, names, "FILE.safetensors.index.json")]);
  return shard_of(*tensor, map.at(*tensor));
}

std::map<std::string, std::string> all_shards(const std::string &index) {
  const json map = weight_map(index);
  std::map<std::string, std::string> shards;
  for (auto item = map.begin(); item != map.end(); ++item)
    shards[item.key()] = shard_of(item.key(), *item);
  return shards;
}

}  // namespace widen::files
