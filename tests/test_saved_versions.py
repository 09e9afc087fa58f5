import json
import runpy
from pathlib import Path

import pytest

import bestwhere as bw
from bestwhere.comparison import saved
from bestwhere.storage import FORMAT_VERSION, read_state

FOLDER = Path(__file__).parent / "saved"
FILES = sorted(FOLDER.glob("v*/*.json"))
answers = runpy.run_path(str(FOLDER / "make.py"))["answers"]


def nearly(recorded):
    if isinstance(recorded, dict):
        return {key: nearly(value) for key, value in recorded.items()}
    if isinstance(recorded, list):
        return [nearly(value) for value in recorded]
    return pytest.approx(recorded, rel=1e-6) if isinstance(recorded, float) else recorded


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_gives_the_answers_of_the_result_that_wrote_it(path):
    recorded = json.loads((path.parent / "answers" / path.name).read_bytes())
    result = bw.load(path)
    assert answers(result) == nearly(recorded)
    assert str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_every_kind_of_result_map_and_strategy_has_a_file_in_the_current_format():
    files = [read_state(path) for path in FILES if path.parent.name == f"v{FORMAT_VERSION}"]
    comparisons = [state for kind, state in files if kind == "comparison"]
    assert {kind for kind, _ in files} == {"comparison", *saved._RESULTS}
    assert {state["map"]["kind"] for state in comparisons} == set(saved._MAPS)
    assert {state["strategy"] for state in comparisons} == {"map", "pick", "blend"}
