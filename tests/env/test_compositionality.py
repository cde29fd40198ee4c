import json
import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Indel
from scipy import stats
from scipy.spatial.distance import pdist

from lewis_env import InputError
from lewis_env import compositionality as c
from lewis_env.measures import distances, languages, topography
from support import ROOT

CASES = json.loads((ROOT / "tests/compositionality.json").read_text())["cases"]
LAST = np.array(CASES[-1]["meanings"]), np.array(CASES[-1]["messages"])
STRUCTURE = c.topographic_similarity, c.positional_disentanglement, c.bag_of_symbols_disentanglement
pytestmark = pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")


def edits(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        before, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(before[j] + (x != y), before[j + 1] + 1, row[j] + 1))
    return row[-1]


def cut(messages, end):
    return [row[: row.index(end)] if end in row else row for row in np.asarray(messages).tolist()]


def spearman(meanings, messages, distance=edits):
    apart = [distance(a, b) for a, b in combinations(messages, 2)]
    return stats.spearmanr(pdist(meanings, "hamming"), apart).statistic


def entropy(*columns):
    return stats.entropy(list(Counter(zip(*columns, strict=True)).values()), base=2)


def mean_gap(meanings, features):
    gaps = []
    for each in (each for each in features if len(set(each)) > 1):
        bits = sorted(entropy(each) + entropy(a) - entropy(each, a) for a in meanings.T)
        gaps.append((bits[-1] - bits[-2]) / entropy(each))
    return np.mean(gaps) if gaps else np.nan


def or_nan(measure, *arrays, **options):
    try:
        return measure(*arrays, **options)
    except c.UndefinedMeasure:
        return np.nan


@st.composite
def examples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, attributes, length = (draw(st.integers(*each)) for each in [(3, 30), (2, 4), (1, 5)])
    symbols = np.array([0, -1, -2, 2**62, 7, 55_300])[: draw(st.integers(1, 6))]
    meanings = rng.choice(symbols[:3], (rows, attributes))
    return meanings, rng.choice(symbols, (rows, length)), draw(st.sampled_from([None, 0, -2]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_the_measures_equal_those_of_egg_and_emlangkit(case):
    arrays = case["meanings"], case["messages"]
    found = [measure(*arrays) for measure in STRUCTURE]
    found.append(c.bag_of_symbols_disentanglement(*arrays, ignore=0))
    keys = "topographic_similarity", "positional", "bag_of_symbols", "bag_without_symbol_0"
    assert found == pytest.approx([case[key] for key in keys], abs=1e-6)


def test_messages_are_cut_at_the_end_symbol():
    meanings, messages = LAST
    for each in (messages, cut(messages, 0)):
        assert c.topographic_similarity(meanings, each, end=0) == pytest.approx(0.257172, abs=1e-6)
        assert c.message_length(each, end=0) == pytest.approx(16 / 9)
    assert c.message_length(messages) == 4


@given(examples())
def test_the_measures_equal_their_definitions(example):
    meanings, messages, end = example
    words, length = cut(messages, end), messages.shape[1]
    filled = [word + [end] * (length - len(word)) for word in words]
    counts = [[word.count(symbol) for word in words] for symbol in set(messages.flat)]
    expected = [
        spearman(meanings, words),
        mean_gap(meanings, zip(*filled, strict=True)),
        mean_gap(meanings, counts),
    ]
    found = [or_nan(measure, meanings, messages, end=end) for measure in STRUCTURE]
    assert found == pytest.approx(expected, abs=1e-9, nan_ok=True)
    assert c.message_entropy(messages, end=end) == pytest.approx(entropy(map(tuple, words)))


@pytest.mark.parametrize("values", [2, 9], ids=["repeated rows", "distinct rows"])
@pytest.mark.parametrize("remembered", [0, 1000])
def test_every_distance_agrees_with_scipy_across_blocks(values, remembered, monkeypatch):
    monkeypatch.setattr(topography, "BLOCK_ROWS", 8)
    monkeypatch.setattr(topography, "BLOCK_COLUMNS", 16)
    monkeypatch.setattr(distances, "MOST_REMEMBERED", remembered)
    rng = np.random.default_rng(0)
    meanings, messages = rng.integers(values, size=(70, 2)), rng.integers(values, size=(70, 3))
    for name, distance in [
        ("edit", edits),
        (edits, edits),
        ("Normalized edit", lambda a, b: edits(a, b) / max(1, len(a) + len(b))),
        (Indel.distance, Indel.distance),
    ]:
        found = c.topographic_similarity(meanings, messages, end=0, message_distance=name)
        assert found == pytest.approx(spearman(meanings, cut(messages, 0), distance))
    vectors = rng.normal(size=(values, 4))[meanings].reshape(70, -1)
    for name in ("euclidean", "cityblock", "cosine"):
        expected = stats.spearmanr(pdist(vectors, name), pdist(messages, "hamming")).statistic
        options = {"meaning_distance": name, "message_distance": "hamming"}
        assert c.topographic_similarity(vectors, messages, **options) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "symbols", "length"), [(40, 3, 2), (3, 300, 40)])
def test_many_languages_at_once_are_measured_as_each_alone(count, symbols, length):
    meanings = np.indices((3, 4)).reshape(2, -1).T
    messages = np.random.default_rng(0).integers(symbols, size=(count, 12, length))
    messages[1] = 1
    spoken = languages.as_spoken(messages, 0)
    together = [
        topography.topographic_similarity,
        languages.positional_disentanglement,
        languages.bag_of_symbols_disentanglement,
    ]
    for many, one in zip(together, STRUCTURE, strict=True):
        alone = [or_nan(one, meanings, each, end=0) for each in messages]
        assert many(meanings, spoken) == pytest.approx(alone, nan_ok=True)
    alone = [c.message_entropy(each, end=0) for each in messages]
    assert languages.entropy(spoken, np.full(12, 1 / 12)) == pytest.approx(alone)


def test_arrays_may_come_from_any_tool():
    import torch

    forms = [
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).astype("Int64"),
        lambda rows: pd.Series(list(rows)),
        lambda rows: rows.astype(np.uint8),
        lambda rows: np.asfortranarray(rows - 2.0),
        torch.tensor,
        lambda rows: torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True),
        lambda rows: list(torch.tensor(rows * 1.0, requires_grad=True)),
    ]
    for measure in STRUCTURE:
        assert {measure(*map(form, LAST)) for form in forms} == {measure(*LAST)}


def test_weights_say_how_often_a_row_occurs():
    messages, weights = [[1, 0], [2, 2], [2, 1], [3, 3]], [2, 1, 1, 0]
    assert c.message_entropy(messages, weights=weights) == 1.5
    assert c.message_length(messages, end=0, weights=weights) == 1.5
    answers = [[1, 0], [2, 0], [2, 1], [0, 0]]
    assert (c.accuracy(messages, answers), c.accuracy(messages, answers, weights=weights)) == (
        0.5,
        0.75,
    )


def test_pairs_are_not_kept():
    meanings, messages = np.random.default_rng(0).integers(10, size=(2, 4000, 6))
    tracemalloc.start()
    c.topographic_similarity(meanings, messages)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 / 2  # a byte for each pair


@pytest.mark.parametrize(
    ("measures", "meanings", "messages", "cause"),
    [
        (STRUCTURE, [0, 1, 2, 3], [[0, 0], [0, 1], [1, 0], [1, 1]], "one attribute"),
        (STRUCTURE, LAST[0], [[4, 2]] * 9, "all messages are the same"),
        (STRUCTURE[:1], LAST[0], range(9), "all messages are equally far apart"),
        (STRUCTURE[:1], LAST[0][:2], LAST[1][:2], "fewer than 3 rows"),
        (STRUCTURE[2:], LAST[0][:2], [[1, 2], [2, 1]], "same symbols"),
    ],
)
def test_an_undefined_measure_names_the_cause(measures, meanings, messages, cause):
    for measure in measures:
        with pytest.raises(c.UndefinedMeasure, match=cause):
            measure(meanings, messages)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"messages": cut(LAST[1], 0)}, "messages is ragged: row 0 has length 1 and row 1 has 2"),
        ({"meanings": [[0, 1], [0]]}, "meanings is ragged"),
        ({"messages": LAST[1][:5]}, "meanings has 9 rows and messages has 5"),
        ({"messages": np.eye(4)[LAST[1]]}, "argmax"),
        ({"meanings": LAST[0] / 2}, "whole numbers, but row 1 has 0.5"),
        ({"messages": np.full((9, 2), np.nan)}, "row 0 has nan"),
        ({"messages": ["ab"] * 9}, "rows of whole numbers"),
        ({"messages": [[1, None]] * 9}, "rows of whole numbers"),
        ({"messages": None}, "rows of whole numbers"),
        ({"meanings": []}, "meanings is empty"),
        ({"end": "0"}, "end must be a whole number"),
        ({"message_distance": "edits"}, "Did you mean 'edit'"),
        ({"meaning_distance": "cosine"}, "two meanings is NaN"),
        ({"meaning_distance": lambda a, b: a - b}, "one number"),
    ],
)
def test_bad_input_names_the_cause(changed, cause):
    with pytest.raises(InputError, match=cause):
        c.topographic_similarity(**{"meanings": LAST[0], "messages": LAST[1]} | changed)


def test_too_many_distinct_distances_are_refused_at_once():
    vectors = np.random.default_rng(0).normal(size=(12_000, 2))
    with pytest.raises(InputError, match="sample of 10,000 rows"):
        c.topographic_similarity(vectors, vectors > 0, meaning_distance="euclidean")
