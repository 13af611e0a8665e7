#include "generators/compiler/c_header.h"

#include <dlfcn.h>

#include <regex>
#include <set>
#include <sstream>

#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"
#include "generators/ops/kinds.h"
#include "runtime/tables/targets.h"

namespace widen {
namespace {

// The keywords of C and C++, and what else the header sees or a program must define.
constexpr const char *kReserved =
    "alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|class|co_await|"
    "co_return|co_yield|compl|concept|const|const_cast|consteval|constexpr|constinit|continue|"
    "decltype|default|delete|do|double|dynamic_cast|else|enum|explicit|export|extern|false|float|"
    "for|friend|goto|if|inline|int|linux|long|main|mutable|namespace|new|noexcept|not|not_eq|NULL|"
    "nullptr|offsetof|operator|or|or_eq|private|protected|public|register|reinterpret_cast|"
    "requires|restrict|return|short|signed|sizeof|static|static_assert|static_cast|std|struct|"
    "switch|template|this|thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unix|"
    "unsigned|using|virtual|void|volatile|while|xor|xor_eq|"
    "(u?int[a-z_0-9]*|char[0-9]+|wchar|size|ptrdiff|max_align|nullptr)_t|"
    "(U?INT|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC)[A-Z_0-9]*_(MIN|MAX|WIDTH|C)";

// The headers of standard C, and those that glibc's and libstdc++'s include by a bare name.
constexpr const char *kSystemHeaders =
    "alloca|assert|complex|ctype|endian|errno|features|fenv|float|inttypes|iso646|libintl|limits|"
    "locale|math|pthread|sched|semaphore|setjmp|signal|std(align|arg|atomic|bit|bool|ckdint|def|"
    "int|io|lib|noreturn)|strings?|syscall|tgmath|threads|time|uchar|unistd|wchar|wctype";

bool is_in_c_library(const std::string &name) {
  // These are linked statically, so no search of the shared library finds them.
  if (name == "atexit" || name == "at_quick_exit" || name == "pthread_atfork") return true;
  // libm brings libc with it.
  void *library = dlopen("libm.so.6", RTLD_LAZY);
  const bool found = library != nullptr && dlsym(library, name.c_str()) != nullptr;
  if (library != nullptr) dlclose(library);
  return found;
}

void check_name(const std::string &name, bool is_function) {
  constexpr size_t kMaxLength = 200;
  const auto refuse = [&](const std::string &cause) {
    throw std::invalid_argument("the name '" + name.substr(0, kMaxLength) + "' " + cause);
  };
  if (name.size() > kMaxLength) refuse("is longer than 200 characters");
  if (!std::regex_match(name, std::regex("[A-Za-z][A-Za-z0-9_]*"))) {
    refuse("is no C identifier; use letters, digits and underscores, and start with a letter");
  }
  if (std::regex_match(name, std::regex("(widen|WIDEN)(_.*)?"))) {
    refuse("starts with widen, as Widen's own names do; choose another");
  }
  if (!is_function) {
    if (std::regex_match(name, std::regex(kSystemHeaders)))
      refuse("would hide the system's <" + name + ".h> from your program; choose another");
    return;
  }
  if (std::regex_match(name, std::regex(kReserved)))
    refuse("is reserved in C or C++; choose another");
  if (is_in_c_library(name)) refuse("belongs to the C library; choose another");
}

}  // namespace

std::string CFunction::signature(const std::string &as) const {
  if (is_bare()) return "void " + as + "(const void *a, const void *b, void *out)";
  return "widen_status " + as + "(const " + arguments + " *args, widen_error *error)";
}

std::vector<CFunction> c_functions(const std::string &library,
                                   const std::vector<NamedSpec> &kernels) {
  check_name(library, false);
  std::vector<CFunction> functions;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const auto &[name, spec, has_bare] = kernels[index];
    const std::string kind = kKindNames[spec.kind];
    const bool has_weights = kind_info(spec.kind).has_weights;
    const std::string of_kernel = "_of<kernels, " + std::to_string(index) + ">";
    const std::string entry_point = has_weights ? kind + of_kernel : kind;
    functions.push_back(
        {name, entry_point, "widen_" + kind + "_args", index, spec_text(spec).c_str()});
    if (has_weights) {
      functions.push_back({name + "_pack", kind + "_pack", "widen_pack_args", index,
                           "Packs weights for " + name + "."});
      functions.push_back({name + "_unpack", kind + "_unpack", "widen_unpack_args", index,
                           "Gives back the weights that were packed."});
    }
    if (has_bare) {
      functions.push_back(
          {name + "_bare", ("bare_" + kind).append(of_kernel), "", index,
           name +
               ", with no check. The matrices must be dense, row-major and apart from the output.\n"
               " * Floats must round to nearest even, keep subnormals and not trap, as they do by "
               "default."});
    }
  }
  std::set<std::string> names;
  for (const CFunction &function : functions) {
    check_name(function.name, true);
    if (names.insert(function.name).second) continue;
    throw std::invalid_argument("two functions would be named '" + function.name + "'; rename one");
  }
  return functions;
}

void refuse_standard_names(const std::string &family, const std::vector<CFunction> &functions) {
  std::string headers;
  std::istringstream names(
      "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdalign "
      "stdarg stdatomic stdbool stddef stdio stdlib stdnoreturn string threads time uchar wchar "
      "wctype");
  for (std::string name; names >> name;) headers += "#include <" + name + ".h>\n";
  const TemporaryFolder folder;
  const auto compile = [&](const std::string &declarations) {
    write_text_file(folder.path() / "names.c", headers + "struct widen_own;\n" + declarations);
    run_family_tool(family, "g++", {"-fsyntax-only", "-xc", folder.path() / "names.c"});
  };
  const auto compiles = [&](const std::string &declarations) {
    try {
      compile(declarations);
      return true;
    } catch (const ToolFailure &) {
      compile("");  // throws if no name is to blame
      return false;
    }
  };
  const auto declaration = [](const CFunction &function) {
    return "#ifdef " + function.name + "\n#error\n#endif\nint " + function.name +
           "(struct widen_own *);\n";
  };
  std::string all;
  for (const CFunction &function : functions) all += declaration(function);
  if (compiles(all)) return;
  for (const CFunction &function : functions) {
    if (compiles(declaration(function))) continue;
    throw std::invalid_argument("the name '" + function.name +
                                "' is taken by a header of the C library; choose another");
  }
}

std::string c_header(const std::string &library, const std::vector<CFunction> &functions,
                     const std::vector<widen_target> &targets, const Destination &to,
                     const std::string &types) {
  std::ostringstream header;
  header << "/* Generated by Widen for";
  for (const widen_target target : targets) header << ' ' << target_info(target).name;
  if (to.is_linux()) {
    header << ".\n * Link with: lib" << library << ".a -lpthread -ldl -lm */\n";
  } else {
    header << ", on " << to.system->name << ". */\n";
  }
  header << "#ifndef WIDEN_GENERATED_" << library << "_H\n#define WIDEN_GENERATED_" << library
         << "_H\n\n"
         << types << "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
  for (const CFunction &function : functions) {
    header << "/* " << function.comment << " */\nWIDEN_API " << function.signature(function.name)
           << ";\n\n";
  }
  header << "#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
  return header.str();
}

std::string c_definitions(const std::vector<CFunction> &functions, const Destination &to) {
  std::ostringstream source;
  for (const CFunction &function : functions) {
    // The user's name is only a label, so it cannot collide with anything in this file.
    const std::string signature = function.signature("entry_" + function.name);
    const std::string passed =
        function.is_bare() ? "a, b, out"
                           : "{kernels + " + std::to_string(function.kernel) + ", 1}, args, error";
    source << "WIDEN_API " << signature << " __asm__(\"" << to.system->symbol_prefix
           << function.name << "\");\n"
           << signature << " {\n  return widen::" << function.entry_point << "(" << passed
           << ");\n}\n";
  }
  return source.str();
}

}  // namespace widen
