import numpy as np
import polars as pl

import bestwhere as bw


def test_a_saved_moma_map_chooses_as_the_library_does(run):
    x = np.random.default_rng(0).normal(size=600)
    table = pl.DataFrame({"x": x, "y": 0.0, "a": 1.0 * (x > 0), "b": 1.0 * (x < 0)})
    table.write_csv("rows.csv")
    call = "compare rows.csv --actual y --models a,b --features x --partition moma"
    assert run(f"{call} --save map.json --json").json["gain"]["low"] > 0.5
    assert run("apply map.json rows.csv --out chosen.csv").status == 0
    direct = bw.compare(table, actual="y", models=["a", "b"], features=["x"], partition="moma")
    assert pl.read_csv("chosen.csv")["chosen_model"].to_list() == direct.choose(table).tolist()
