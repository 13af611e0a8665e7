#include "apps/files/shard_index.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "apps/files/near_names.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

std::string find_shard(const std::string &index, std::optional<std::string> &tensor) {
  const auto whole = nlohmann::json::parse(index, nullptr, false);
  const auto map = whole.find("weight_map");
  if (map == whole.end() || !map->is_object())
    throw std::invalid_argument("it is not the index of a checkpoint: JSON with a weight_map");
  std::vector<std::string_view> names;
  for (auto item = map->begin(); item != map->end(); ++item) names.emplace_back(item.key());
  tensor = std::string(names[find_tensor(tensor, names, "FILE.safetensors.index.json")]);

  const nlohmann::json &named = map->at(*tensor);
  const std::filesystem::path shard = named.is_string() ? named.get<std::string>() : "";
  if (shard.empty() || shard.is_absolute() || std::count(shard.begin(), shard.end(), "..") != 0 ||
      shard.native().find('\0') != std::string::npos) {
    throw std::invalid_argument("it puts tensor " + printable(*tensor) + " in " +
                                printable(shard.native()) + ", which is no file in its folder");
  }
  return shard;
}

}  // namespace widen::files
