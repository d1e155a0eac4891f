from dataclasses import replace

import pytest

from disco import Audit
from tests.disco.scripted import KNOWN, ScriptedModel, catalogue


@pytest.fixture
def works(tmp_path):
    return catalogue(tmp_path)


class Batching(ScriptedModel):
    def ask_all(self, questions):
        self.batches = [*getattr(self, "batches", []), questions]
        return [self.ask(each) for each in questions]


def test_batches_give_the_same_run_and_keep_to_the_cap(works, tmp_path):
    singly, batching = ScriptedModel(KNOWN), Batching(KNOWN)
    expected = Audit(works, singly, tmp_path / "singly").run().score()
    audit = Audit(works, batching, tmp_path / "batched")
    audit.run(max_queries=13, concurrency=5)
    assert len(batching.asked) + len(batching.cards) == 13
    assert audit.run(concurrency=5).score() == expected
    assert len(batching.asked) == len(singly.asked)
    assert max(map(len, batching.batches)) == 5
    for batch in batching.batches:
        assert len({replace(each, prompt="", image=bool(each.image)) for each in batch}) == 1
