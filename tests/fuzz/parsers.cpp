// libFuzzer targets for Widen's own parsers. WIDEN_FUZZ names one. A parser may refuse its input
// with std::invalid_argument or a status; what it accepts must survive being written and read
// again.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <stdexcept>

#include "apps/files/array_text.h"
#include "apps/files/gguf.h"
#include "apps/files/npy.h"
#include "apps/files/safetensors.h"
#include "apps/tune/tuning_file.h"
#include "apps/widen/tune_options.h"
#include "generators/compiler/process.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/thread_pool.h"
#include "runtime/ops/entry_points.h"
#include "runtime/system/linux.h"

namespace {

using namespace widen;
using namespace widen::files;

void require(bool holds) {
  if (!holds) abort();
}

template <typename Read>
bool accepts(const Read &read) {
  try {
    read();
    return true;
  } catch (const std::invalid_argument &) {
    return false;
  }
}

// A second reading may not refuse.
template <typename Read>
auto again(const Read &read) noexcept {
  return read();
}

Array elements_of(const StoredTensor &stored) {
  const std::shared_ptr<char> unowned(const_cast<char *>(stored.payload.data()), [](char *) {});
  return decode(stored, unowned, is_type(stored.type) ? stored.type : WIDEN_E4M3);
}

StoredTensor named(const StoredTensors &tensors, const std::string &name) {
  for (const StoredTensor &each : tensors) {
    require(is_utf8(terminal_safe(each.name + each.type_name)));
    if (each.name == name) return each;
  }
  throw std::invalid_argument("no such tensor");
}

void require_same(const StoredTensor &stored, const Array &array) {
  require(stored.shape == array.shape && stored.payload == array.bytes());
}

std::string joined(FileImage image) {
  for (const std::string_view payload : image.payloads) image.header += payload;
  return std::move(image.header);
}

StoredTensor whole_npy(std::string_view file) {
  return named({read_npy(file, file.size())}, "");
}

void npy(std::string_view file) {
  const Array array = elements_of(whole_npy(file));
  const std::string written = npy_header(array).append(array.bytes());
  require_same(again([&] { return whole_npy(written); }), array);
}

void npz(std::string_view file) {
  const std::string member = named(read_npz(file), "x").inflate();
  const Array array = elements_of(whole_npy(member));
  const std::string written = joined(npz_with_tensor(file, "copy", array));
  require_same(whole_npy(again([&] { return named(read_npz(written), "copy").inflate(); })), array);
}

void safetensors(std::string_view file) {
  const Array array = elements_of(named(read_safetensors(file), "x"));
  const std::string written = joined(safetensors_with_tensor(file, "copy", array));
  require_same(again([&] { return named(read_safetensors(written), "copy"); }), array);
}

void gguf(std::string_view file) {
  const GgufHeader before = read_gguf_header(file);
  Array array = elements_of(named(before.tensors, "x"));
  require(!array_text(array).empty());
  if (array.rank() == 0) array = array.with_axis(-1);
  const std::string written = joined(gguf_with_tensor(file, "copy", array));
  const GgufHeader after = again([&] { return read_gguf_header(written); });
  require_same(named(after.tensors, "copy"), array);
  for (size_t at = 0; at < before.keys.size(); ++at)
    require(after.keys.at(at).bytes == before.keys[at].bytes);
  for (size_t at = 0; at < before.tensors.size(); ++at) {
    // A tensor of unknown size takes its padding in.
    const StoredTensor &old = before.tensors[at];
    require(old.name == "copy" || after.tensors.at(at).payload.rfind(old.payload, 0) == 0);
  }
}

void spec(std::string_view text) {
  const Spec first = parse_spec(std::string(text));
  const Spec second = again([&] { return parse_spec(spec_text(first).c_str()); });
  require(memcmp(&first, &second, sizeof(Spec)) == 0);
}

// Repacks weights, with a library that has every type's reference and no more.
void packed(std::string_view bytes) {
  static Kernel kernel{};
  Library library{};
  library.make = [](const Spec &wanted, widen_error *) -> const Kernel * {
    kernel.spec = wanted;
    return &kernel;
  };
  const auto repack = [&](std::string_view source) {
    // Exactly as long as the source, and aligned, which a view of the fuzzer's data need not be.
    const std::vector<char> copy(source.begin(), source.end());
    size_t size = 0;
    widen_pack_args args{};
    args.struct_size = sizeof(args);
    args.source = copy.data();
    args.source_size = copy.size();
    args.packed_size = &size;
    if (gemm_pack(library, &args, nullptr) != WIDEN_OK || size > 1 << 20) return std::string();
    std::string result(size, '?');
    args.packed = result.data();
    args.packed_capacity = size;
    require(gemm_pack(library, &args, nullptr) == WIDEN_OK);
    return result;
  };
  const std::string once = repack(bytes);
  if (once.empty()) throw std::invalid_argument("refused");
  require(repack(once) == once);
}

void shapes(std::string_view text) {
  tune::Job flags{{}, {}, WIDEN_TARGET_X86_AVX2, 1};
  flags.spec.kind = text.find("length") != std::string_view::npos ? kReduce : kGemm;
  for (const char *key : {"a", "b", "in"}) accepts([&] { set_key(flags.spec, key, "i8"); });
  std::vector<tune::Entry> entries;
  for (const tune::Job &job : cli::parse_shape_list(text, "shapes.csv", flags)) {
    entry_for(entries, {job, "cpu", {}, {}, {}});
  }
  const std::string written = entries_text(entries);
  require(entries_text(again([&] { return tune::parse_entries(written, ""); })) == written);
}

void tuning(std::string_view text) {
  const std::vector<tune::Entry> first = tune::parse_entries(text, "tuning.json");
  const auto second = again([&] { return tune::parse_entries(entries_text(first), ""); });
  require(first.size() == second.size());
  for (size_t at = 0; at < first.size(); ++at) {
    require(first[at].job.text() == second[at].job.text());
    require(first[at].winner.text() == second[at].winner.text());
    require(ranking(first[at]).size() == ranking(second[at]).size());
  }
}

// The membership file, then a NUL, and then what each file of limits holds.
void cgroup(std::string_view text) {
  if (text.find("..") != std::string_view::npos) throw std::invalid_argument("leaves the folder");
  static const TemporaryFolder mount;
  const size_t end = std::min(text.find('\0'), text.size());
  const auto write = [](const char *name, std::string_view part) {
    std::filesystem::remove(mount.path() / name);  // overwriting it would wait for the disk
    write_text_file(mount.path() / name, std::string(part));
  };
  write("cgroup", text.substr(0, end));
  std::filesystem::create_directory(mount.path() / "cpu");
  for (const char *name : {"cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"}) {
    write(name, text.substr(std::min(end + 1, text.size())));
  }
  const int32_t limit =
      os::cgroup_cpu_limit((mount.path() / "cgroup").c_str(), mount.path().c_str());
  require(limit >= 0 && limit <= kMaxThreads);
  if (limit == 0) throw std::invalid_argument("no limit");
}

// Each of the flags that have a syntax gets every input.
void options(std::string_view given) {
  const std::string text(given);
  const auto start = [&] {
    const tune::Candidate candidate = tune::parse_candidate(text);
    require(tune::parse_candidate(candidate.is_default() ? "" : candidate.text()).parameters ==
            candidate.parameters);
  };
  const auto shard = [&] {
    const tune::Shard part = cli::parse_shard(text);
    require(part.index >= 0 && part.index < part.count);
  };
  const bool accepted[] = {accepts(start), accepts(shard),
                           accepts([&] { require(cli::parse_budget(text) >= 0); }),
                           accepts([&] { require(!parse_targets(text).empty()); })};
  if (std::count(accepted, std::end(accepted), true) == 0) throw std::invalid_argument("refused");
}

}  // namespace

// Returns whether the parser accepted the input.
bool parse(std::string_view input) {
  static const std::map<std::string, void (*)(std::string_view)> kTargets = {
      {"npy", npy},         {"npz", npz},       {"safetensors", safetensors}, {"spec", spec},
      {"packed", packed},   {"shapes", shapes}, {"tuning", tuning},           {"cgroup", cgroup},
      {"options", options}, {"gguf", gguf}};
  const char *name = getenv("WIDEN_FUZZ");
  std::cerr.setstate(std::ios::failbit);  // the parsers' warnings
  return accepts([&] { kTargets.at(name != nullptr ? name : "")(input); });
}

// At the soft limit on CPU time, libFuzzer is asked to finish.
extern "C" int LLVMFuzzerInitialize(int * /*argc*/, char *** /*argv*/) {
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  parse({reinterpret_cast<const char *>(data), size});
  return 0;
}
