import pytest

from examples import model_of_models as examples


def test_refining_a_partition_lowers_the_training_loss(tmp_path):
    single, coarse, fine = examples.example_2_10(tmp_path)
    assert single >= coarse >= fine and fine < single
    assert (tmp_path / "mom-intervals.png").stat().st_size > 0


@pytest.mark.parametrize("example", [examples.example_4_1, examples.example_4_2])
def test_moma_is_no_worse_than_the_best_model_in_sample(example, tmp_path):
    single, paper, peak = example(tmp_path)
    assert paper <= single + 1e-9 and peak < single
    assert len(list(tmp_path.glob("*.png"))) == 1
