// Turns specs into a static C library that needs only itself.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "generators/compiler/systems.h"
#include "generators/compiler/tuned_spec.h"

namespace widen {

struct NamedSpec {
  std::string name;  // of the C function; a GEMM also gets NAME_pack and NAME_unpack
  Spec spec;
  bool has_bare = false;  // NAME_bare too; the spec must be one that takes_only_pointers()
};

// Writes folder/NAME.h, and for Linux folder/libNAME.a, or else the files of source_folder.h. It
// makes the folder if need be. On any failure it throws a std::exception whose message names the
// cause, and leaves the files as they were.
void write_library(const std::string &name, const std::vector<NamedSpec> &kernels,
                   const std::vector<widen_target> &targets, const TargetSystem &system,
                   const std::filesystem::path &folder, const std::vector<TunedSpec> &tuned = {});

}  // namespace widen
