import pytest

from tests.chaos.mutants import MUTANTS, ROOT


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_a_mutant_still_applies(mutant):
    source = (ROOT / "services/handloom" / mutant.file).read_text()
    assert mutant.apply(source) != source
