// The index of a checkpoint that is split over several safetensors files.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace widen::files {

// The file that holds the tensor, relative to the index's folder. `tensor` gets the only one's name
// if it has none. Throws std::invalid_argument for anything wrong with the text.
std::string find_shard(const std::string &index, std::optional<std::string> &tensor);

// The same for every tensor.
std::map<std::string, std::string> all_shards(const std::string &index);

}  // namespace widen::files
