"""The functions and loops in the disassembly of an archive."""

import re
from dataclasses import dataclass, field

from toolchain import run, tool

LEVELS = "(?:x86_avx2|x86_avx512|arm_neon)(?:_vnni|_i8mm|_dot(?!_form))?"
PIPELINE = re.compile(rf"widen_(?P<spec>\w+?)_(?P<level>{LEVELS})_(?P<variant>\w+)")
# objdump prints the destination of a direct branch as `1f0 <function+0x30>`.
DESTINATION = re.compile(r"\b([0-9a-f]+) <[^>]*>")


@dataclass
class Function:
    name: str
    lines: dict = field(default_factory=dict)  # by address
    calls: set = field(default_factory=set)

    def __post_init__(self):
        match = PIPELINE.fullmatch(self.name)
        self.spec, self.level, self.variant = match.groups() if match else ("", "", "")

    def inner_loops(self):
        """The instructions of each loop that holds no other, as an assembler takes them."""
        spans = []
        for address, line in self.lines.items():
            destination = DESTINATION.search(line)
            if destination and re.match(r"j(?!mp)|b\.|cbn?z|tbn?z", line):
                spans.append((int(destination[1], 16), address))
        spans = [(first, last) for first, last in spans if first <= last]
        return [
            [movable(line) for address, line in self.lines.items() if first <= address <= last]
            for first, last in spans
            if not any(first <= other < last for _, other in spans)
        ]


def movable(line):
    return DESTINATION.sub(".", line)


def disassemble(archive):
    functions = []
    for line in run(tool("objdump"), "-dr", "--no-show-raw-insn", archive).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.+)>:", line):
            functions.append(Function(label[1]))
        elif code := re.fullmatch(r" *([0-9a-f]+):\t(.*?)\s*((# |// ).*)?", line):
            functions[-1].lines[int(code[1], 16)] = " ".join(code[2].split())
        elif call := re.search(r"R_(?:X86_64_PLT32|AARCH64_(?:CALL|JUMP)26)\s+(\w+)", line):
            functions[-1].calls.add(call[1])
    return functions
