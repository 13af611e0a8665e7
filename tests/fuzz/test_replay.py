import os
import random

import pytest
from seeds import SEEDS, write
from toolchain import run


def damaged(seed, generator):
    at = generator.randrange(len(seed))
    inserted = generator.choice([b"", b"\0", b"\xff", b"9" * 19, b"-", b'"', b"[", seed[:at]])
    return seed[:at] + inserted + seed[at + generator.choice([0, 1, 1, 4, len(seed)]) :]


@pytest.mark.parametrize("target", SEEDS)
def test_seeds_are_accepted_and_their_damaged_copies_do_no_harm(target, tmp_path):
    def accepted(inputs, name):
        files = write(inputs, tmp_path / name)
        environment = os.environ | {"WIDEN_FUZZ": target}
        return int(run(os.environ["WIDEN_REPLAY"], *files, env=environment))

    seeds = list(SEEDS[target]())
    assert accepted(seeds, "sound") == len(seeds)
    generator = random.Random(1)
    copies = [damaged(generator.choice(seeds), generator) for _ in range(1000)]
    assert 0 < accepted(copies, "damaged") < len(copies)
