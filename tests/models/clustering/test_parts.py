"""The methods' parts, against sums worked out here and against slow, plain versions."""

from functools import cache
from math import inf, log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from forecase.models.clustering import cluster_traces
from forecase.models.clustering.context import insertion_scores, learn_distance, substitution_scores
from forecase.models.clustering.edit_distance import BLOCK, EditDistance
from forecase.models.clustering.hierarchy import cut, ward_merges
from forecase.models.clustering.process_map import Moves
from forecase.models.clustering.repeats import RunCounter, maximal_repeats
from forecase.models.clustering.variants import EDGE, Variants

logs = st.lists(st.text("abc", max_size=9), min_size=1, max_size=5)


def variants_of(words):
    """Each letter is a step."""
    return Variants.find([tuple(word) for word in words])[0]


def test_substitution_scores():
    variants = variants_of(["xay"] * 3 + ["xby"] * 2)
    a, b, x = map(variants.names.index, "abx")
    scores = substitution_scores(variants)
    # Between x and y are 3 a and 2 b: 20 ordered pairs, of which 12 start with a and 8 with b.
    # x and y each pair only with themselves, 6 times beside a and twice beside b: 36 in all.
    assert scores[a, b] == scores[b, a] == pytest.approx(log2((6 / 36) / (12 / 36 * 8 / 36)))
    assert scores[b, b] == pytest.approx(log2((2 / 36) / (8 / 36 * 8 / 36)))
    assert scores[a, x] == -inf


def test_insertion_scores():
    variants = variants_of(["xay"] * 3 + ["xby"] * 2)
    a, x, y = map(variants.names.index, "axy")
    scores = insertion_scores(variants)
    # Of 15 events, 5 follow an x, 3 are an a, and those 3 do both.
    assert scores[x, a] == pytest.approx(log2((3 / 15) / (5 / 15 * 3 / 15)))
    assert scores[y, a] == scores[a, x] == -inf


def test_steps_that_share_a_context_are_cheaper_to_exchange():
    distance = learn_distance(variants := variants_of(["xay"] * 3 + ["xby"] * 2))
    # The odds of a for b are 9 to 4, as above, and the two traces have 6 steps.
    assert distance(variants, variants)[0].tolist() == pytest.approx([0, 4 * 4 / 13 / 6], abs=1e-6)
    a, x = map(variants.names.index, "ax")
    assert (distance.substitution[a, x], distance.insertion[a, x]) == (4, 2)


def test_edit_distance_equals_the_recurrence_across_blocks():
    chance = np.random.default_rng(0)
    variants = variants_of(chance.choice(list("abcd"), chance.integers(9)) for _ in range(90))
    assert len(variants) > BLOCK
    substitution, insertion = chance.uniform(0, 4, (5, 5)), chance.uniform(1, 2, (5, 5))

    @cache
    def cost(s, t):
        edits = [cost(s[:-1], t) + insertion[(EDGE, *s)[-2:]]] if s else []
        edits += [cost(s, t[:-1]) + insertion[(EDGE, *t)[-2:]]] if t else []
        edits += [cost(s[:-1], t[:-1]) + substitution[s[-1], t[-1]]] if s and t else []
        return min(edits, default=0)

    expected = [[cost(s, t) / max(len(s + t), 1) for t in variants.steps] for s in variants.steps]
    found = EditDistance(substitution, insertion)(variants, variants)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5, 17, 40])
def test_a_weight_counts_as_that_many_points(count):
    chance = np.random.default_rng(count)
    points, weights = chance.normal(size=(40, 3)), chance.integers(1, 9, 40)
    ours = cut(ward_merges(cdist(points, points), weights), count).repeat(weights)
    scipys = fcluster(linkage(points.repeat(weights, axis=0), "ward"), count, "maxclust")
    assert len(set(zip(ours, scipys, strict=True))) == len(set(ours)) == len(set(scipys)) == count


def occurrences(run, steps):
    return sum(steps[at : at + len(run)] == run for at in range(len(steps)))


def test_maximal_repeats():
    variants = variants_of(["xabcyabczab"])
    found = ["".join(variants.names[code] for code in run) for run in maximal_repeats(variants)]
    assert found == ["ab", "abc"]


@given(logs, st.integers(1, 9))
def test_maximal_repeats_equal_brute_force(words, longest):
    variants = variants_of(words)

    def total(run):
        return sum(occurrences(run, steps) for steps in variants.steps)

    runs = {s[at : at + n + 1] for s in variants.steps for at in range(len(s)) for n in range(9)}
    expected = [
        run
        for run in runs
        if len(run) <= longest
        and total(run) > max(1, *(total(g) for c in (1, 2, 3) for g in ((c, *run), (*run, c))))
    ]
    assert sorted(maximal_repeats(variants, longest)) == sorted(expected)


@given(logs)
def test_runs_are_counted_wherever_they_occur(words):
    variants = variants_of(words)
    runs = maximal_repeats(variants)
    expected = [[occurrences(run, steps) for run in runs] for steps in variants.steps]
    assert RunCounter(runs).count(variants).toarray().tolist() == expected


def test_a_map_leaves_out_rare_moves():
    variants = variants_of(["abd"] * 10 + ["acd"] * 2 + ["ad"])
    moves = Moves.of(variants)
    allowed, fitness = moves.discover(variants.cases)
    # After a, c is just a fifth as common as b, and d is rarer: 1 move is lost of 51.
    assert moves.fitness(allowed).tolist() == [1, 1, 2 / 3]
    assert fitness == 50 / 51


@pytest.mark.parametrize(("detours", "label"), [(1, 0), (19, 1)])
def test_actitrac_turns_away_a_variant_that_would_spoil_the_fitness(detours, label):
    # 5 of a detour's 12 moves are off the map: 5 of 712 in all for one case, 95 of 928 for 19.
    traces = [tuple("abcdef")] * 100 + [tuple("aabbccddeef")] * detours
    assert cluster_traces(traces, "actitrac", 2)[-1] == label
