"""The benchmark's schedule and arithmetic, on made-up measurements."""

import dataclasses

import numpy as np
import pytest

from bench import measure, report
from bench.cases import Setup
from bench.job import Job, Start, Trial

REFERENCE = np.array([3.0, 4.0])


def measured(engine, seconds, precision="float32", output=REFERENCE, start=1.0, memory=100):
    job = Job(Setup(engine, str(seconds), "name", precision=precision), "tensors", "", "", 1, [{}])
    trial = Trial(job, [{"y": REFERENCE}], operations=60)
    return measure.Measurements(trial, seconds, [Start(0, start)], [9.0], memory, [{"y": output}])


def test_speed_is_the_median_ratio_to_the_faster_float32_peer():
    everyone = [
        measured("tercel", [1, 2, 8]),
        measured("onnxruntime", [3, 8, 4]),
        measured("openvino", [5, 5, 5]),
        measured("openvino", [1, 1, 1], precision="bf16"),
    ]
    tercel, peer, *_ = report.figures(everyone, peak=40)
    assert (tercel.speed, peer.speed, tercel.share_of_peak) == (3, 1, 0.75)


def test_each_figure_is_compared_with_the_set_up_that_is_best_at_it():
    everyone = [
        measured("tercel", [1], start=1, memory=10),
        measured("onnxruntime", [2], start=8, memory=100),
        measured("onnxruntime", [3], start=4, memory=100),
        measured("openvino", [4], start=8, memory=20),
    ]
    [line] = report.against_best_peer(report.figures(everyone, None))
    assert "2.00x the speed, 0.25x the time to a first result, 0.50x the memory" in line


@pytest.mark.parametrize(
    ("output", "wrong"),
    [([3, 4.0004], False), ([3, 4.0006], True), ([3, np.nan], True), ([[3, 4]], True)],
)
def test_wrong_outputs_are_caught(output, wrong):
    [row] = report.figures([measured("tercel", [1], output=np.array(output))], None)
    assert row.wrong == wrong


def test_screening_drops_slow_set_ups_but_never_an_engine():
    everyone = [measured("onnxruntime", [1.0]), measured("onnxruntime", [2.0])]
    everyone += [measured("onnxruntime", [1.1]), measured("openvino", [9.0])]
    turns = [one.seconds[0] for one in measure.in_turn(everyone, 10)]
    assert turns[:8] == [1.0, 2.0, 1.1, 9.0, 9.0, 1.1, 2.0, 1.0]
    assert [turns.count(time) for time in turns[:4]] == [10, measure.SCREENING_ROUNDS, 10, 10]


def test_the_summary_sets_load_time_against_the_best_peer_with_and_without_a_cache():
    everyone = [measured("tercel", [1]), measured("onnxruntime", [2]), measured("openvino", [3])]
    rows = report.figures(everyone, None)
    rows[0] = dataclasses.replace(rows[0], setup="default", load=0.001)
    rows[1] = dataclasses.replace(rows[1], load=0.010)
    rows[2] = dataclasses.replace(rows[2], setup="static, cached", load=0.004)
    cells = [cell.strip() for cell in report.summary({"net": rows}).splitlines()[2].split("|")]
    assert cells[1:6] == ["net", "onnxruntime", "2000.0", "1000.0", "2.00x"]
    assert cells[-3:-1] == ["0.25", "0.10"]
