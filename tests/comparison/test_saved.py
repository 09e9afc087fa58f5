import json

import pytest

import bestwhere as bw
from bestwhere.storage import replacing


@pytest.mark.parametrize(
    "options",
    [{}, {"by": ["city"]}, {"strategy": "pick"}, {"strategy": "blend"}, {"features": None}],
    ids=str,
)
def test_a_loaded_comparison_answers_as_the_saved_one(world, table, tmp_path, options):
    result = bw.compare(table, **world.options | options)
    result.save(tmp_path / "map.json")
    loaded = bw.load(tmp_path / "map.json")
    assert loaded.to_dict() == result.to_dict()
    assert str(loaded) == str(result)
    assert (loaded.predict(table) == result.predict(table)).all()


def test_names_that_are_not_text_come_back_as_they_were(world, table, tmp_path):
    frame = table.to_pandas().rename(columns={"a": ("a", 1), "b": 7})
    bw.compare(frame, **world.options | {"models": [("a", 1), 7]}).save(tmp_path / "map.json")
    assert set(bw.load(tmp_path / "map.json").choose(frame)) == {("a", 1), 7}


def test_values_of_unused_columns_are_not_saved(world, table, tmp_path):
    named = table.with_columns(shop="customer " + table["shop"])
    bw.compare(named, **world.options).save(tmp_path / "map.json")
    assert "customer" not in (tmp_path / "map.json").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "damaged"),
        (lambda text: text.replace('"comparison"', '"os.system"'), "damaged"),
        (lambda text: text.replace('"models": [1, 0]', '"models": [1, 9]'), "damaged"),
        (lambda text: text.replace('"feature": 0', '"feature": 77'), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "Upgrade bestwhere"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_error(comparison, tmp_path, damage, message):
    path = tmp_path / "map.json"
    comparison.save(path)
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(bw.InputError, match=message):
        bw.load(path)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "map.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
