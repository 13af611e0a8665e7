"""Lists of shapes, as people and spreadsheets save them."""

import json
from pathlib import Path

import pytest
from harness import refusal, require_vector_kernels, widen

# The budget ends during the first shape, but every shape gets its entry.
TUNE = "tune reduce --op sum --in f32 --threads 1 --budget 1ms --shard 1/2 --shapes s.csv -o t.json"
PLAIN = "length,inner,op\n1024,3,\n1,1,\n7,,max\n"


@pytest.fixture(autouse=True)
def tunable():
    require_vector_kernels()


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("\n", "\r").encode(),
        b'Our shapes;;\n;;\nLength; Inner; OP;;\n1\xa0024;3,0;;;\n;;\n1;1;\n"7";"";"MAX"',
        b'length,inner,op,note\n1024.0,3,,"two\nlines, ""b"""\n1,1,\n#9,9,\n7,,max,5" disk\n',
        b"length;inner;op\n1,024E+03;3e0;\n1E+00;1;\n7;;max\n",
        (
            PLAIN + '#####\n# REF!,1\n#why?\n#TODO, 5" disks\n#M/N/K\n#q/k/v, 768 wide\n# a, "b\n'
        ).encode(),
    ],
    ids=["windows", "utf-16", "old-mac", "semicolons", "notes", "exponents", "comments"],
)
def test_every_form_gives_the_same_shapes(saved):
    Path("s.csv").write_bytes(saved)
    widen(TUNE)
    entries = json.loads(Path("t.json").read_text())["entries"]
    found = [
        (each["spec"].split()[1], each["shape"]["length"], each["shape"]["inner"])
        for each in entries
    ]
    assert found == [("op=sum", 1024, 3), ("op=max", 7, 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("length\n1.000\n", "line 2: length is '1.000'; write it with digits alone"),
        ('length\n"1,024"\n', "digits alone"),
        ("length\n1,024\n", "2 values for 1 columns"),
        ("length\n2.5\n", "whole number"),
        ("length\n1E-03\n", "whole number"),
        ("length\n4\N{MULTIPLICATION SIGN}8\n", "whole number"),
        ("length\n\N{MINUS SIGN}8\n", "whole number"),
        ('length,note\n1,"a\nb"\nx,c\n', "line 4: length is 'x'"),
        ('length,note\n1,"open\n2,b\n', "line 2: a quote is never closed"),
        ("length,inner\n5\n", "1 values for 2 columns"),
        ("length,Length\n1,2\n", "two columns are named length"),
        ("1,2,3\n", "must name the columns, as in outer,length,inner"),
        ("length,outer,inner\n1,2,3\n#REF!,64,64\n", "line 3: '#REF!' is a spreadsheet's error"),
        ("length;inner\n1;2\n#NV;64\n", "line 3: '#NV'"),
        ('length,inner\n1,2\n"#DIV/0!",64\n', "line 3: '#DIV/0!'"),
        ("length,inner\n1,2\n#####,64\n", "line 3: '#####'"),
        ("length\n1\n #N/A\n", "line 3: '#N/A'"),
        ("length,inner\n1,2\n#NÃO.DISP,8\n", "is a spreadsheet's error"),
        ("length\n", "lists no shape"),
        ("length\n" + "1\n" * 1001, "more than 1000 shapes"),
    ],
    ids=range(20),
)
def test_what_could_be_misread_is_refused(text, cause):
    Path("s.csv").write_text(text, "utf-8")
    assert cause in refusal(TUNE)
