"""The report's opening, on runs whose speeds and verdicts are chosen."""

import json

import pytest
from report_support import cell, crashes, protecting, rows, steady, write_run

OPEN = cell("snoop", "succeeded", "open", ["confidentiality"])


@pytest.fixture
def report(call, tmp_path):
    """Returns the answer as JSON, and the opening, which the terminal and the page share."""

    def run(table, cells=(), *flags, explorations=()):
        folder = write_run(tmp_path / "run", table, cells, explorations)
        answer = json.loads(call("report", folder, *flags, "--json").out)["answer"]
        printed = call("report", folder, *flags, report=True).out
        assert printed.strip().startswith(answer["headline"])
        assert f"<h2>{answer['headline']}</h2>" in (folder / "report.html").read_text()
        return answer, " ".join(printed.partition("reads (112KiB)")[0].split())

    return run


def test_the_winner_is_the_fastest_that_protects(report):
    table = rows({"open": steady(900), "slow": steady(100), "good": steady(300)})
    cells = [OPEN, *protecting("good", "slow"), cell("fork", "succeeded", "good")]
    answer, text = report(table, cells, explorations=[crashes("good", lost_flushed=2)])
    assert answer["headline"] == "On randrw-4KiB, good is the fastest that protects."
    assert "3.00 times as fast as slow (3 to 3, with 96.8% confidence); a clear lead" in text
    assert "of all designs: open, 902 MB/s, 3.00 times as fast as good" in text
    assert "good does not stop fork. No verdict on erase, swap," in text
    assert "A power cut damages it: of 9 crash states, 2 flushed data lost" in text
    assert answer["winners"][0]["does_not_stop"] == ["fork"]


@pytest.mark.parametrize(
    ("first", "second", "sureness", "words"),
    [
        ([200], [100], "untested", "one repetition, so it may be noise"),
        ([105], [100], "tie", "too close to call in one repetition"),
        ([400, 90], [100, 100], "tie", "a and b tie"),
        (steady(200, 3), steady(100, 3), "likely", "3 repetitions do not reach 95%"),
        ([200] * 5 + [99], [100] * 6, "tie", "too close to call in 6 repetitions"),
        # The machine drifts by more than the lead, which pairing cancels.
        ([103, 206, 51.5] * 2, [100, 200, 50] * 2, "sure", "1.03 times as fast as b"),
    ],
)
def test_it_says_how_surely(report, first, second, sureness, words):
    answer, text = report(rows({"b": second, "a": first}), protecting("a", "b"))
    assert answer["contests"][0]["passing"]["sureness"] == sureness
    assert words in text


def test_a_tie_need_not_be_with_the_second(report):
    table = rows({"a": [100] * 6, "b": [90] * 6, "c": [80] * 5 + [120]})
    answer, _ = report(table, protecting("a", "b", "c"))
    assert answer["contests"][0]["passing"]["winners"] == ["a", "c"]


def test_an_unchecked_rival_leaves_the_contest_open(report):
    answer, text = report(rows({"new": steady(200), "good": steady(100)}), protecting("good"))
    assert answer["headline"] == "On randrw-4KiB, new is the fastest."
    assert "It is unknown which attacks new would stop" in text
    assert answer["gaps"][0]["command"].startswith("sealbench report ")


def test_a_lone_design_wins_nothing(report):
    answer, text = report(rows({"new": steady(200)}))
    assert answer["headline"] == "There is nothing to rank: new had no rival."
    assert "sealbench attack --design new &&" in text


def test_untimed_runs_rank_by_counts_and_the_model_stays_apart(report):
    table = rows(
        {"a": [None], "b": [None]},
        host_read_bytes=0,
        host_write_bytes={"a": 4096, "b": 8192},
        modelled_mb_s={"a": 1, "b": 5},
        modelled_profile="hdd",
        modelled_reason="its shares are left out",
    )
    answer, text = report(table, protecting("a", "b"))
    assert "a is the lightest on the host disk" in answer["headline"]
    assert "Counted, of those that protect: a, 4KiB" in text
    assert "Modelled on hdd, of those that protect: b, 5 MB/s, 5.00 times as fast as a" in text
    assert "Measured" not in text


def test_runtimes_are_ranked_apart_and_simulation_is_no_sgx(report):
    table = rows({"a": [900], "b": [500]}) + rows({"a": [100], "b": [200]}, runtime="sgx-sim")
    answer, text = report(table, protecting("a", "b"))
    assert [one["passing"]["winners"] for one in answer["contests"]] == [["a"], ["b"]]
    assert "its times are not SGX times" in text


def test_at_a_set_pace_the_least_busy_wins(report):
    table = rows(
        {"a": [None], "b": [None]}, pace=1, idles=0, measured_busy_percent={"a": 9, "b": 3}
    )
    answer, text = report(table, protecting("a", "b"))
    assert "b is the least busy" in answer["headline"]
    assert "3% busy, while a is 3.00 times as busy" in text


def at_rate(writes, speeds, **columns):
    name, policy = f"w (flush_every={writes}writes)", f"every {writes} writes"
    rate = {"flush_policy": policy, "flushes": 64 // writes, "stream_sha256": policy}
    return rows(speeds, comparison=name, sweep_flush_every=f"{writes}writes", **rate, **columns)


@pytest.mark.parametrize(
    ("often", "changes", "words"),
    [
        (steady(10), True, "changes with the flush rate: a with 2 flushes (every 32 writes); b"),
        (steady(90), False, "does not change with the flush rate: a at each of 2 rates"),
        ([40, 60] * 3, False, "At no flush rate is a clearly beaten"),
    ],
)
def test_require_says_whether_the_winner_changes_with_the_flush_rate(report, often, changes, words):
    others = {"b": steady(50), "open": steady(999)}
    table = at_rate(1, {"a": often} | others) + at_rate(32, {"a": steady(100)} | others)
    cells = [cell("fork", "detected", name) for name in "ab"] + [cell("fork", "succeeded", "open")]
    answer, text = report(table, cells, "--require", "fork")
    assert answer["flush_rates"][0]["winner_changes"] is changes
    assert words in text
    assert "open: fork failed (the fork attack succeeded)." in text


def test_require_excludes_the_unknown_and_what_committed_early(report):
    speeds = {"early": [900], "never-run": [800], "real": [700], "good": [100]}
    early_commits = dict.fromkeys(speeds, 0) | {"early": 3}
    cells = [cell("eviction", "no-effect", name) for name in ("early", "good")]
    cells.append(cell("eviction", "not-applicable", "real"))
    answer, text = report(
        *(rows(speeds, early_commits=early_commits), cells, "--require", "atomicity"),
        explorations=[crashes(name) for name in ("early", "real", "good")],
    )
    assert answer["headline"] == "On randrw-4KiB, good is the only one shown to pass atomicity."
    excluded = answer["contests"][0]["excluded"]
    outcomes = {one["design"]: one["checks"]["atomicity"]["outcome"] for one in excluded}
    assert outcomes == {"early": "failed", "never-run": "unknown", "real": "unknown"}
    assert "never-run could not be put to every check" in text
    assert "never-run and real might win" in text


def test_a_large_run_has_a_short_opening_and_a_small_page(report, tmp_path):
    speeds = {"a": [200], "b": [100], "open": [900]}
    table = [
        row for n in range(60) for row in rows(speeds, comparison=f"w{n}", experiment=f"e{n % 3}")
    ]
    _, text = report(table, [OPEN, *protecting("a", "b")])
    assert "e2: a in 20 (measured once)" in text
    assert len(text) < 1000
    assert (tmp_path / "run" / "report.html").stat().st_size < 200_000
