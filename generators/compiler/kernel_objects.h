// The pipelines of some kernels as object files, and the C++ table through which the runtime finds
// them. libwiden.a and generated libraries are both made of these.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "generators/compiler/pipelines.h"
#include "generators/compiler/tuned_spec.h"

namespace widen {

// Each pipeline that the kernels need for the targets, once. The reference needs none.
std::vector<PipelineId> pipelines_of(const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets,
                                     const std::vector<TunedSpec> &tuned = {});

// Defines `kernels`, an array of widen::Kernel in the order of `specs`, with internal linkage.
std::string kernel_table_source(const std::vector<Spec> &specs,
                                const std::vector<widen_target> &targets,
                                const std::vector<TunedSpec> &tuned = {},
                                const Destination &to = {});

// The CPU family of a library for these targets, or `usual` if they name none.
std::string family_of(const std::vector<widen_target> &targets, const char *usual = kHostFamily);

// Links objects and archives into one object, in which only `exported` stays global. What those
// symbols do not reach is dropped.
void seal_objects(const std::string &family, const std::vector<std::string> &inputs,
                  const std::vector<std::string> &exported, const std::filesystem::path &output);

}  // namespace widen
