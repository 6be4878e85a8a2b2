"""The notebook's own arithmetic, what its words see, and its claims."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_cells

import bowlab
from bowlab.experiments import changing_collection as experiment
from bowlab.study import record, showing


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The notebook's variables, and the images that each codebook was learnt from."""
    sources, learn = [], bowlab.learn_codebooks

    def watched(plans):
        plans = list(plans)
        sources.extend(plan.images for plan in plans)
        return learn(plans)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bowlab, "learn_codebooks", watched)
        for module in (record, showing):  # drawing would take most of the time
            patch.setattr(module, "figure_files", lambda n, *_, **__: {f"figures/{n}.png": b""})
        small = {"n_runs": 1, "source_counts": [2], "out": tmp_path_factory.mktemp("results")}
        return run_cells("changing_collection", **small), sources


def test_no_query_or_copy_of_one_is_searched_among_or_learnt_from(ran):
    found, sources = ran
    images, group_of = found["images"], {}
    for one in found["collections"]:
        groups = range(len(one)) if one.groups is None else one.groups
        group_of |= {str(p): (one.name, g) for p, g in zip(one.paths, groups, strict=True)}
    asking = {group_of[str(path)] for path in images.path[images.is_query]}
    used = [path for source in sources for path in source if isinstance(path, str)]
    used += map(str, images.path[~images.is_query])
    assert len(sources) >= 7 and asking and not asking & {group_of[path] for path in used}


def test_its_vectors_are_vlad_and_adapted_words_are_their_descriptors_means(ran):
    found, _ = ran
    images, totals = found["images"], found["totals"][0]
    paths, (book,) = images.path, found["learn"](found["sources"][:1], run=0)
    (expected,) = bowlab.encode_images(paths, [book], "vlad")
    assert found["vlad"](totals, book.words) == pytest.approx(expected, abs=2e-3)
    points = np.vstack([book.describe(path)[1] for path in paths])
    means = pd.DataFrame(points).groupby(bowlab.nearest_words(points, book.words)).mean()
    assert found["adapted"](totals, book.words) == pytest.approx(means.to_numpy(), abs=0.01)


def test_variety_takes_the_least_like_each_time(ran):
    angles = np.radians([0, 10, 170, 80, 175])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    assert ran[0]["most_varied"](vectors, 0, 5).tolist() == [0, 4, 3, 1, 2]


def test_the_signs_of_staleness_are_ranked_against_the_loss(ran):
    found, _ = ran
    crossed, verdicts = found["crossed"], experiment.verdicts(found["results"])
    expected = crossed.loss.corr(crossed["excess error"], method="spearman")
    assert verdicts.estimate.iloc[-3] == pytest.approx(expected) and abs(expected) > 0
    assert verdicts.over_images.all()


def test_each_claim_is_judged_on_its_own_difference(ran):
    levels = {"frozen": 0.3, "frozen, centred": 0.35, "adapted": 0.355, "anew, centred": 0.38}
    levels |= {"all": 0.4, "at random": 0.395, "for variety": 0.39, "12 photographs": 0.2}
    rows = ran[0]["results"].assign(dataset="real", correlation=0.4)
    rows = rows.drop(columns=rows.filter(like="_resamples").columns)
    rows["mean_average_precision"] = rows.method.map(levels).where(rows.primary, 0)
    judged = experiment.verdicts(pd.concat([rows, rows.assign(run=1)])).query("primary")
    assert judged.estimate.tolist() == pytest.approx([5, 3, 0.5, 0.5, -0.5, 20, 0.4, 0.4, 0.4])
    assert (judged.verdict == "supported").tolist() == [1, 0, 1, 1, 0, 0, 0, 0, 0]
