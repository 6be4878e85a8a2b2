"""What each figure plots, against the published run's rows worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy import stats

from bowlab import Dataset
from bowlab.experiments import (
    class_count,
    codebook_diversity,
    cross_dataset,
    dictionary_transfer,
    encodings,
    ensemble_fusion,
    explore,
    learnt_descriptors,
    score_correlation,
)
from bowlab.study import Claim, Look, claim_plot, crossed_interval, pictures


def rows_of(name, table="results"):
    """The rows without their resamples, so that an interval is over runs alone, as below."""
    rows = pd.read_csv(ROOT / "data/results" / name / f"{table}.csv")
    return rows.drop(columns=rows.filter(like="_resamples"))


def expected(repeats):
    """Each column's mean and half its interval, in points."""
    values = 100 * pd.DataFrame(repeats)
    half = values.sem() * stats.t.ppf(0.975, values.count() - 1)
    return pytest.approx(np.array([values.mean(), half]))


def plotted(axes, index, along):
    """The points of one errorbar call, and half the length of its bars, along axis 0 or 1."""
    line, _, bars = axes.containers[index]
    ends = np.array(bars[-1 if along else 0].get_segments())[:, :, along]
    return np.array([line.get_xydata()[:, along], np.ptp(ends, axis=1) / 2])


def labels(axes):
    return [text.get_text() for text in axes.get_yticklabels()]


def test_ensemble_fusion_with_a_rule_of_ones_own():
    rows = rows_of("ensemble_fusion").query("dataset == 'caltech101' and rule != 'large'")
    rows = pd.concat(
        [rows, rows.query("rule == 'dsc_mean'").assign(rule=lambda _: max, f1_macro=0.9)]
    )
    f1 = rows.assign(rule=rows.rule.map(lambda r: "max" if r is max else r)).pivot(
        index="run", columns=["sampling", "rule"], values="f1_macro"
    )
    micro, macro = ensemble_fusion.figure(rows).axes
    fusions = [("random", "mean"), *(("split", r) for r in ("mean", "dsc_mean", "dsc_majority"))]
    gains = f1[[*fusions, ("split", "max")]].sub(f1["random", "single"], axis=0)
    assert plotted(macro, 0, 0) == expected(gains)
    assert labels(micro)[-2:] == ["Split, DSC majority", "Split, max"]
    table = ensemble_fusion.table(rows).set_index("method")
    assert table.loc["Split, max", "macro F1 (%)"] == "90.00 ± 0.00"
    assert ensemble_fusion.verdicts(rows).quantity.str.contains("Split, max").sum() == 2


def test_score_correlation():
    rows = rows_of("score_correlation")
    shades = score_correlation.figure(rows).axes[3].collections[0].get_array()
    pair = "dataset == 'caltech101' and kind == 'pooled' and member_a == 'Trad2'"
    mean = rows.query(f"{pair} and member_b == 'Split3'").correlation.mean()
    assert shades.reshape(8, 8)[1, 6] == pytest.approx(mean)


def test_cross_dataset():
    rows = rows_of("cross_dataset")
    _, curves, _, difference = cross_dataset.figure(rows).axes
    own, other = (
        rows.query("target == 'caltech101' and source == @source")
        for source in ("caltech101", "scenes15")
    )
    for index, part in enumerate([own, other]):
        means = part.groupby(["dictionary", "n_train"]).accuracy.mean().unstack()
        assert plotted(curves, index, 1) == expected(means)
    a, b = (
        100
        * part.query("n_train == 30").pivot(index="dictionary", columns="run", values="accuracy")
        for part in (own, other)
    )
    gap = a.mean(axis=None) - b.mean(axis=None)
    assert plotted(difference, 0, 1)[:, -1] == pytest.approx(
        [gap, crossed_interval(a, b).high - gap]
    )
    (published,) = (line for line in difference.lines if line.get_label() == "published")
    assert published.get_xydata()[-1] == pytest.approx([30, 58.6 - 56.6])


def test_class_count():
    rows = rows_of("class_count")
    means = rows.groupby(["draw", "n_classes"]).accuracy.mean().unstack()
    (axes,) = class_count.figure(rows).axes
    assert plotted(axes, 0, 1) == expected(means)
    assert axes.containers[0][0].get_xdata().tolist() == list(means)


def test_class_count_draws_no_line_across_counts_that_a_draw_skips():
    rows = rows_of("class_count").query("draw != 0 or n_classes in (1, 6, 101)")
    (axes,) = class_count.figure(rows).axes
    assert axes.lines[0].get_xdata().tolist() == [1, 6, 101]
    assert [line.get_linestyle() for line in axes.lines[:2]] == ["None", "-"]
    at_12 = rows.query("n_classes == 12").groupby("draw").accuracy.mean().to_frame()
    assert plotted(axes, 0, 1)[:, [2]] == expected(at_12)


def test_learnt_descriptors_has_one_scale_for_each_measure():
    rows = rows_of("learnt_descriptors")
    panels = learnt_descriptors.controls_figure(rows).axes
    own = rows.query("source == target == 'neu-steel' and method == 'random words'")
    precision = own.pivot_table("mean_average_precision", "dictionary", "descriptor")
    found = np.hstack([plotted(panels[5], index, 0) for index in (0, 2, 4, 6)])
    assert found == expected(precision[["SIFT", "layer 3", "layer 7", "layer 12"]])
    for alike in (panels[0::2], panels[1::2]):
        ((low, high),) = {axes.get_xlim() for axes in alike}
        points = [plotted(axes, i, 0)[0, 0] for axes in alike for i in range(len(axes.containers))]
        assert low < min(points) and max(points) < high < 105


def test_codebook_diversity():
    rows = rows_of("codebook_diversity").eval("gain = f1_micro - member_f1_micro")
    kinds, growing = codebook_diversity.figure(rows).axes
    colour = rows.query("ensemble == 'Colour'")
    index = list(rows.ensemble.unique()).index("Colour")
    assert plotted(kinds, index, 1) == expected(colour[["gain"]])
    assert plotted(kinds, index, 0) == expected(colour[["correlation"]] / 100)
    members = rows.query("experiment == 'members'")
    assert plotted(growing, 0, 1) == expected(members.pivot_table("gain", "run", "n_members"))

    micro, macro = codebook_diversity.controls_figure(rows).axes
    one = rows.query("experiment == 'diversity' and ensemble == 'Random'").member_f1_macro
    found = plotted(macro, 0, 0)[:, [labels(micro).index("Colour")]]
    assert found == expected(colour[["f1_macro"]].to_numpy() - one.to_numpy()[:, None])


def test_ensembles_may_be_reordered_and_renamed():
    rows = rows_of("codebook_diversity")
    usual = codebook_diversity.verdicts(rows).set_index("quantity").estimate
    reordered = rows.sort_values("ensemble", key=lambda names: names != "Colour", kind="stable")
    found = codebook_diversity.verdicts(reordered).set_index("quantity").estimate
    assert found.to_dict() == pytest.approx(usual.to_dict())

    named = reordered.query("experiment == 'diversity'").replace({"Random": "Plain"})
    named = named.assign(baseline=np.where(named.ensemble == "Plain", None, "Plain"))
    found = codebook_diversity.verdicts(named).set_index("quantity").estimate
    assert found["micro F1: Colour − Plain"] == usual["micro F1: Colour − Random"]
    assert labels(codebook_diversity.controls_figure(named).axes[0])[:2] == ["Colour", "Plain"]


def test_dictionary_transfer():
    rows = rows_of("dictionary_transfer")
    unequal = rows.target.isin(["odir", "busi", "elpv"])
    measured = rows.assign(accuracy=np.where(unequal, rows.mean_class_accuracy, rows.accuracy))
    means = measured.groupby(["target", "source"], sort=False)[["accuracy", "excess_error"]].mean()
    accuracy = 100 * means.accuracy.unstack(0).loc[rows.source.unique(), rows.target.unique()]
    lost = [accuracy.loc[target, target] - accuracy[target] for target in accuracy]
    shades = dictionary_transfer.figure(rows).axes[0].collections[0].get_array()
    assert shades.filled().ravel() == pytest.approx(np.transpose(lost).ravel())

    noise = dictionary_transfer.coverage_figure(rows).axes[0].containers[-1][0].get_xydata()[0]
    error = 100 * means.excess_error[rows.target[0], "noise"]
    assert noise == pytest.approx([error, lost[0]["noise"]])

    words = rows_of("dictionary_transfer", "word_plane")
    everyone, own = dictionary_transfer.plane_figure(words).axes[-1].lines
    assert own.get_xydata().tolist() == words.query("source == 'noise'")[["x", "y"]].values.tolist()
    assert len(everyone.get_xdata()) == len(words)


def test_encodings():
    rows = rows_of("encodings")
    validated = rows.query("stage == 'validation' and dataset == 'scenes15'")
    scores = validated.pivot(index="run", columns="recipe", values="mean_class_accuracy")
    axes = encodings.figure(rows).axes[0]
    assert plotted(axes, 0, 0) == expected(scores[labels(axes)].sub(scores["the paper's"], axis=0))

    axes = encodings.time_figure(rows).axes[0]
    means = validated.groupby("recipe")[["seconds", "mean_class_accuracy"]].mean() * [1, 100]
    named = {text.get_text(): list(text.xy) for text in axes.texts}
    assert named == {name: pytest.approx(list(point)) for name, *point in means.itertuples()}
    marks = np.vstack([line.get_xydata() for line in axes.lines[:-1]])
    assert np.allclose(sorted(marks.tolist()), sorted(named.values()))


def test_confusion():
    counts = pd.DataFrame({"true": [*"bbaa"], "predicted": [*"abab"], "images": [1, 3, 2, 0]})
    axes = explore.confusion(counts).axes[0]
    assert labels(axes) == ["b", "a"]
    assert axes.collections[0].get_array().ravel().tolist() == [75, 25, 0, 100]


def confusions(names):
    counts = 9 * np.eye(len(names), dtype=int)
    counts[3, 1], counts[0, 2] = 5, 2
    table = pd.DataFrame(counts, names, names).stack()
    return table.rename_axis(["true", "predicted"]).reset_index(name="images")


def test_of_many_classes_the_commonest_confusions_are_drawn():
    counts = confusions([str(number) for number in range(200)])
    (axes,) = explore.confusion(counts, Look(names={"0": "Bedroom"})).axes
    assert labels(axes) == ["3 → 1", "Bedroom → 2"]
    assert [bar.get_width() for bar in axes.patches] == [5, 2]
    flawless = explore.confusion(counts[counts["true"] == counts.predicted])
    assert (len(flawless.axes[0].patches), flawless.get_suptitle()) == (0, "No class was confused")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("width", "n"), [(7, 4), (7, 15), (3.4, 4), (3.4, 15)])
def test_long_class_names_leave_room_to_draw(width, n):
    names = [
        f"{number} scratches across a rolled steel strip".ljust(40, "s") for number in range(n)
    ]
    figure = explore.confusion(confusions(names), Look(width=width))
    figure.get_layout_engine().execute(figure)
    assert figure.axes[0].get_position().width * figure.get_figwidth() > 0.8
    assert figure.get_figwidth() <= width and figure.get_figheight() <= 9
    assert names[3].replace(" ", "") in "".join("".join(labels(figure.axes[0])).split())


def test_a_claim_is_drawn_with_its_region():
    (axes,) = claim_plot(Claim("small", [0.01, 0.03, 0.02], above=0, below=0.04)).axes
    assert 100 * plotted(axes, 0, 0) == expected([[0.01], [0.03], [0.02]])
    region = axes.patches[0].get_bbox()
    assert (region.x0, region.x1) == pytest.approx((0, 0.04))
    assert axes.get_title().endswith("inconclusive")


def test_two_classes_bags(textures):
    dataset = Dataset("mine", textures.paths[:4], ["a", "b"], np.array([0, 1, 0, 1]))
    bags = [[0, 5, 1], [7, 0, 1], [0, 6, 1], [8, 0, 1]]
    _, upper, _, lower, _ = pictures.class_bags(dataset, bags).axes
    assert upper.images[0].get_array().tolist() == [[5, 1, 0], [6, 1, 0]]
    assert (lower.get_title(), lower.images[0].get_array()[0].tolist()) == ("b", [0, 1, 7])
