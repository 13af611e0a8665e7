"""Turns each line of standard input into a line of token ids for `embed`."""

import sys

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def token_ids(sentences: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=256)  # as sentence-transformers has it
    compiled = tokenizer.compile()
    return [list(compiled.encode(sentence).ids) for sentence in sentences]


def as_lines(sentences: list[list[int]]) -> str:
    return "".join(" ".join(map(str, ids)) + "\n" for ids in sentences)


if __name__ == "__main__":
    sys.stdout.write(as_lines(token_ids(sys.stdin.read().splitlines())))
