import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

import bestwhere as bw
from bestwhere.report import figures
from bestwhere.report.summary import summarise
from bestwhere.report.text import labels


@pytest.fixture(scope="module")
def page(comparison, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    replace(comparison, cautions=("Mind <u>this</u>.",)).report(path)
    return path.read_text(encoding="utf-8")


def pictures(parsed):
    sources = [attrs["src"] for tag, attrs in parsed.tags if tag == "img"]
    return [base64.b64decode(source.partition("base64,")[2]) for source in sources]


def test_the_answer_comes_first_and_the_call_last(page, comparison):
    body, summary = html.unescape(page.partition("<body>")[2]), summarise(comparison)
    parts = [summary.answer, "<img", "<table", "Mind <u>this", summary.method[0], summary.call]
    places = [body.index(part) for part in parts]
    assert places == sorted(places)


def test_the_page_refers_to_nothing_outside_itself(page, parse):
    parsed = parse(page)
    links = [a[key] for _, a in parsed.tags for key in ("src", "href") if key in a]
    assert links
    assert all(link.startswith(("data:", "#")) for link in links)
    assert not re.search(r"url\(|@import|<script|<link", page)
    assert not any(re.search(rb'href="(?!#)|<script', svg) for svg in pictures(parsed))


def test_every_picture_has_alt_text(page, parse):
    alts = [attrs["alt"] for tag, attrs in parse(page).tags if tag == "img"]
    assert len(alts) == 7
    assert all(len(alt) > 30 for alt in alts)


def test_names_stay_text_in_the_page_and_its_pictures(page, parse, awkward):
    parsed = parse(page)
    assert set(awkward) <= set(parsed.text)
    assert not {"b", "i", "u"} & {tag for tag, _ in parsed.tags}
    drawn = {text for svg in pictures(parsed) for text in ElementTree.fromstring(svg).itertext()}
    assert {*awkward, "<i>N</i>", "$size$"} <= drawn


def test_names_stay_text_in_a_notebook_and_the_terminal(comparison, parse, awkward):
    parsed = parse(comparison._repr_html_())
    assert set(awkward) <= set(parsed.text)
    assert "b" not in {tag for tag, _ in parsed.tags}
    assert "mathjax_ignore" in parsed.tags[0][1]["class"]
    assert all(name in repr(comparison) for name in awkward)


def test_options_are_set_as_code_and_still_escaped(comparison):
    caution = "Try `region=` or `by=<b>` for '`x`' & <i>."
    shown = replace(comparison, cautions=(caution,))._repr_html_()
    assert (
        "<code>region=</code> or <code>by=&lt;b&gt;</code> for &#39;`x`&#39; &amp; &lt;i" in shown
    )


@pytest.mark.filterwarnings("error")
def test_other_scripts_and_control_characters_make_a_valid_page(tmp_path, parse):
    losses = np.random.default_rng(0).normal(size=(3, 50))
    found = bw.confidence_set(dict(zip(["模型", "नमूना", "a\x1b[2J\x00"], losses, strict=True)))
    found.report(tmp_path / "page.html")
    (svg,) = pictures(parse((tmp_path / "page.html").read_text(encoding="utf-8")))
    assert {"模型", "नमूना", "a\\x1b[2J\\x00"} <= set(ElementTree.fromstring(svg).itertext())
    assert "\x1b" not in repr(found)


def test_long_names_that_differ_only_in_the_middle_stay_distinct():
    short = labels(f"gradient_boosting_with_depth_{i}_and_a_rate_of_0.05" for i in range(30))
    assert len(set(short)) == 30
    assert max(map(len, short)) <= 30


def test_the_bytes_depend_on_neither_the_process_nor_matplotlib_settings(tmp_path):
    script = (
        "import sys, numpy as np, bestwhere as bw\n"
        "found = bw.confidence_set(np.random.default_rng(0).normal(size=(50, 3)))\n"
        "repr(found)\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)\n"
        "found.report(sys.argv[1])\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
    )
    environment = os.environ | {"MPLBACKEND": "TkAgg", "DISPLAY": ""}
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.html"], check=True, env=environment)
    with mpl.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        found = bw.confidence_set(np.random.default_rng(0).normal(size=(50, 3)))
        found.report(tmp_path / "b.html")
        assert mpl.rcParams["font.size"] == 30
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_failure_leaves_the_old_page(comparison, tmp_path, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    monkeypatch.setattr(figures, "page_pictures", interrupt)
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        comparison.report(tmp_path / "page.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_million_rows_make_a_small_page(tmp_path):
    bw.fit(np.random.default_rng(0).lognormal(size=10**6), "lognorm").report(tmp_path / "p.html")
    assert (tmp_path / "p.html").stat().st_size < 250_000


# A frame gives the page a width that headless Chromium's window cannot shrink to.
_FRAME = """<iframe style="width: 360px; height: 700px; border: 0" srcdoc="{page}"></iframe>
<pre id="found"></pre><script>onload = () => {{
const inner = frames[0].document, root = inner.documentElement;
found.textContent = JSON.stringify({{
  overflow: root.scrollWidth - root.clientWidth,
  drawn: [...inner.images].map(image => image.complete && image.naturalWidth > 0),
  fetched: frames[0].performance.getEntriesByType("resource").length,
  markup: inner.querySelectorAll("b, i, u").length,
  text: inner.body.innerText,
}}) }}</script>"""


@pytest.mark.browser
def test_the_page_fits_a_phone_in_chromium(page, awkward, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH"
    frame = tmp_path / "frame.html"
    frame.write_text(_FRAME.format(page=html.escape(page)), encoding="utf-8-sig")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags += [f"--disable-{part}" for part in quiet]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, "--dump-dom", frame.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom, re.S)[1]))
    assert (found["overflow"], found["fetched"], found["markup"]) == (0, 0, 0)
    assert found["drawn"] == [True] * 7
    assert all(name in found["text"] for name in awkward)
