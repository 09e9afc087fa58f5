import io
import subprocess
import sys
import time

import pytest

import bestwhere as bw
from bestwhere import InputError
from bestwhere.cli import waiting
from bestwhere.cli.messages import respell
from bestwhere.cli.options import split_list
from bestwhere.progress import track
from bestwhere.row_names import naming_rows


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_help_imports_nothing_heavy():
    out = python(
        "import sys; from bestwhere.cli import main\n"
        "for command in ([], ['compare'], ['apply'], ['fit'], ['splice']):\n"
        "    assert main([*command, '--help']) == 0\n"
        "print({'numpy', 'polars', 'numba', 'scipy'} & set(sys.modules))"
    ).stdout
    assert "--models" in out
    assert out.endswith("set()\n")


def test_compiling_is_announced_once_though_numba_is_imported_late():
    result = python(
        "from bestwhere.cli.waiting import showing_progress\n"
        "with showing_progress():\n"
        "    import numba\n"
        "    numba.njit(lambda: 1)(), numba.njit(lambda: 2)()"
    )
    assert result.stderr.count("Compiling") == 1
    assert not result.stdout


def test_a_closed_pipe_ends_the_command_in_silence(table):
    bw.compare(table, actual="y", models=["pred_a", "pred_b"]).save("map.json")
    command = [sys.executable, "-m", "bestwhere", "apply", "map.json", "rows.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 141


def test_an_interrupt_ends_the_command_in_one_line(run, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("bestwhere.tables.files.open_table", interrupt)
    result = run("compare rows.csv --models a")
    assert (result.status, result.error) == (130, "Interrupted.")


@pytest.mark.parametrize(
    ("on_terminal", "quiet_seconds", "shown"),
    [(True, 0, True), (True, 60, False), (False, 0, False)],
)
def test_a_bar_shows_only_on_a_terminal_and_only_for_work_that_lasts(
    monkeypatch, on_terminal, quiet_seconds, shown
):
    stream = io.StringIO()
    stream.isatty = lambda: on_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(waiting, "QUIET_SECONDS", quiet_seconds)
    with waiting.showing_progress():
        for _ in track(range(2), "Fitting [groups]", 2):
            assert list(track("ab", "Inner", 2)) == ["a", "b"]
            time.sleep(0.1)
    assert ("Fitting [groups]" in stream.getvalue()) == shown
    assert "Inner" not in stream.getvalue()


def test_options_in_messages_become_flags():
    assert (
        respell('Use `n_jobs=`, `loss="smape"`, `cuts=[1, 2]`, `fixed={"loc": 0}` or `a_b=True`.')
        == "Use --n-jobs, --loss smape, --cuts 1,2, --fixed loc=0 or --a-b."
    )


def test_rows_are_renumbered_but_names_that_mention_rows_are_not():
    with pytest.raises(InputError) as caught, naming_rows(lambda row, _: f"line {row + 2}"):
        raise InputError("The model's value 'row 5' in row 1,000, not the file's row 7.")
    assert str(caught.value) == "The model's value 'row 5' in line 1002, not the file's row 7."


def test_lists_are_not_split_inside_brackets_or_quotes():
    assert split_list('a, ARIMA(1,1,1),"x, y",b[1,2],(c,') == [
        "a",
        "ARIMA(1,1,1)",
        "x, y",
        "b[1,2]",
        "(c",
    ]
