// A library for another system, as a folder that the app's own toolchain builds:
//
//   NAME.h, CMakeLists.txt
//   widen/kernels.cpp   the table of kernels and the C functions
//   widen/kernels/      the pipelines, as that system's objects
//   widen/runtime/      the part of the runtime that they need
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "generators/compiler/systems.h"
#include "runtime/tables/spec.h"

namespace widen {

// Their contents, by their paths within a folder.
using Files = std::map<std::filesystem::path, std::string>;

struct SourceLibrary {
  std::string name;
  Destination destination;
  std::vector<Spec> specs;
  std::vector<widen_target> targets;
  std::string glue;
  std::vector<std::string> objects;  // their bytes
};

// Throws std::invalid_argument if the folder has a CMakeLists.txt that is not this library's.
void require_own_folder(const std::string &name, const std::filesystem::path &folder);

// All but the header. `data` holds the runtime's folder.
Files source_folder(const SourceLibrary &library, const std::filesystem::path &data);

// The sources of the runtime that a library needs, as paths within `data`.
std::vector<std::filesystem::path> runtime_sources(const SourceLibrary &library,
                                                   const std::filesystem::path &data);

}  // namespace widen
