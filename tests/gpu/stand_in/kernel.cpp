#include "tests/gpu/stand_in/kernel.h"

#include <cstring>
#include <stdexcept>

namespace widen::ptx {
namespace {

std::vector<std::string> split(const std::string &text, const char *separators) {
  std::vector<std::string> words;
  for (size_t end = 0, at; (at = text.find_first_not_of(separators, end)) != std::string::npos;) {
    end = text.find_first_of(separators, at);
    words.push_back(text.substr(at, end - at));
  }
  return words;
}

std::string without_comments(const std::string &text) {
  std::string code;
  for (const std::string &line : split(text, "\n")) code += line.substr(0, line.find("//")) + " ";
  return code;
}

bool is_type(const std::string &word) {
  return strchr("busf", word[0]) != nullptr && isdigit(word[1]) != 0;
}

}  // namespace

Kernel::Kernel(const char *entry) {
  const char *body = strstr(entry, "\n{");
  const std::string head = without_comments({strchr(entry, '('), strchr(entry, ')')});
  for (const std::string &parameter : split(head, "(,")) {
    const std::vector<std::string> words = split(parameter, " \t");
    parameters.emplace_back(words.back(), std::stoi(words.at(1).substr(2)) / 8);
  }
  for (std::string text : split(without_comments({body, strstr(body, "\n}")}), ";")) {
    // Braces here only open and close the scopes of temporaries.
    const auto trim = [&text] { text.erase(0, text.find_first_not_of(" \t{}")); };
    trim();
    for (size_t colon; (colon = text.find(':')) != std::string::npos; trim()) {
      labels[text.substr(0, colon)] = instructions.size();
      text.erase(0, colon + 1);
    }
    try {
      if (!text.empty() && text[0] != '.') add(text);
    } catch (const std::exception &error) {
      throw std::runtime_error(error.what() + (": " + text));
    }
  }
}

int Kernel::slot_of(const std::string &name) {
  const int slot = slots.try_emplace(name, slots.size()).first->second;
  if (name == "block_memory") constants[slot] = Block::kSharedStart;
  if (isdigit(name[0]) != 0 || name[0] == '-') {
    const bool is_float = name[0] == '0' && (name[1] == 'f' || name[1] == 'd');
    constants[slot] =
        is_float ? std::stoull(name.substr(2), nullptr, 16) : std::stoull(name, nullptr, 0);
  }
  return slot;
}

std::vector<int> Kernel::slots_of(const std::string &operand) {
  std::vector<int> found;
  for (const std::string &name : split(operand, " \t{},[]+")) found.push_back(slot_of(name));
  return found;
}

void Kernel::add(const std::string &text) {
  Instruction &instruction = instructions.emplace_back();
  instruction.text = text;
  const std::vector<std::string> words = split(text, " \t");
  const bool guarded = text[0] == '@';
  const std::string &opcode = words.at(guarded ? 1 : 0);
  if (opcode == "bra" || opcode == "bra.uni") {
    instruction.kind = Instruction::kBranch;
    instruction.label = words.back();
    instruction.negated = text[1] == '!';
    if (guarded) instruction.guard = slot_of(words[0].substr(words[0].find('%')));
    return;
  }
  if (guarded) throw std::runtime_error("a guard on what is no branch");
  if (opcode == "ret" || opcode == "bar.sync") {
    instruction.kind = opcode == "ret" ? Instruction::kReturn : Instruction::kBarrier;
    return;
  }
  Statement statement;
  for (const std::string &word : split(opcode, ".")) {
    if (statement.name.empty()) {
      statement.name = word;
    } else if (word == "bf16" || word == "tf32") {
      statement.types.push_back(word == "bf16" ? Type{'h', 16} : Type{'t', 32});
    } else if (word == "pred" || is_type(word)) {
      statement.types.push_back({word[0], word == "pred" ? 1 : std::stoi(word.substr(1))});
    } else {
      statement.modifiers.push_back(word);
    }
  }
  std::string operand;
  for (const std::string &piece : split(text.substr(opcode.size()), ",")) {
    operand += piece + ",";
    if (operand.find('{') != std::string::npos && operand.find('}') == std::string::npos) continue;
    statement.operands.push_back(slots_of(operand));
    operand.clear();
  }
  const bool moves_memory =
      statement.name == "st" || (statement.name == "ld" && statement.modifiers.at(0) != "param");
  instruction.action = moves_memory              ? load_or_store(statement)
                       : statement.name == "mma" ? multiply_matrices(statement)
                                                 : arithmetic(statement);
}

}  // namespace widen::ptx
