"""The search notebook's own functions, and what its words may see."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import run_cells, run_record, skip_rendering
from sklearn.metrics.pairwise import cosine_similarity

import bowlab
from bowlab import InputError, InputWarning

SMALL = {"max_keypoints": 20, "word_counts": [8, 64], "n_points": 300, "n_runs": 1, "n_checked": 1}


@pytest.fixture(scope="module")
def covers(tmp_path_factory):
    """Six objects as references, each with a query from two cameras, and one without any."""
    folder = tmp_path_factory.mktemp("images") / "covers"
    views = bowlab.load_dataset("demo-views").paths
    places = ["reference", "query/phone", "query/camera"]
    for place, number in [*((p, n) for p in range(3) for n in range(6)), (0, 6)]:
        (folder / places[place]).mkdir(parents=True, exist_ok=True)
        shutil.copy(views[4 * number + place], folder / places[place] / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def found(covers, tmp_path_factory):
    """The notebook's variables. They gain the `plans` of all the words that were learnt."""
    learnt, learn = [], bowlab.learn_codebooks

    def watched(plans):
        learnt.append(list(plans))
        return learn(learnt[-1])

    with pytest.MonkeyPatch.context() as patch, pytest.warns(InputWarning, match="Skipped.*steel"):
        skip_rendering(patch)
        patch.setattr(bowlab, "learn_codebooks", watched, raising=False)
        given = {"datasets": ["demo-views", covers], "sources": ["demo-textures", "neu-steel"]}
        out = tmp_path_factory.mktemp("out")
        variables = run_cells("instance_search", **SMALL, **given, max_images=60, out=out)
    return variables | {"learnt": learnt}


def test_only_the_source_that_is_named_for_it_sees_a_query(found):
    for (dataset, may_ask), plans in zip(found["targets"], found["learnt"][1:], strict=True):
        queries, collection, others = found["deal"](dataset, may_ask, 0)
        assert set(dataset.y[queries]) == set(dataset.y[collection])
        assert set(dataset.y[queries]).isdisjoint(dataset.y[others])
        rows = found["results"].query("dataset == @dataset.name and scoring == 'tf-idf'")
        asked = {str(dataset.paths[row]) for row in queries}
        for source, plan in zip(rows.source, plans, strict=True):
            seen = asked & {image for image in plan.images if isinstance(image, str)}
            assert seen == (asked if source == "the collection and queries" else set())


def test_a_query_shows_the_reference_of_its_name(found):
    dataset, may_ask = found["targets"][1]
    queries, collection, _ = found["deal"](dataset, may_ask, 0)
    assert dataset.labels.tolist() == [path.stem for path in dataset.paths]
    assert (len(dataset.classes), len(queries), len(collection)) == (6, 6, 3)
    assert {dataset.paths[row].parent.name for row in collection} == {"reference"}


def test_a_source_with_too_few_keypoints_leaves_its_cell_out(found):
    sizes = found["results"].groupby(["dataset", "source"]).n_words.agg(set)
    assert sizes["covers", "the collection"] == {8}
    assert sizes["covers", "demo-textures"] == sizes["demo-views", "the collection"] == {8, 64}
    record = run_record(found["study"].folder)
    assert list(record["datasets"]) == ["demo-views", "covers", "demo-textures"]
    assert found["experiment"].verdicts(found["results"]).over_images.all()


def test_tf_idf_is_the_cosine_of_weighted_counts(found):
    words = 100 * np.eye(4, 128)
    asked, held = (
        [SimpleNamespace(descriptors=words[own]) for own in side]
        for side in ([[0, 1, 1, 2, 3]], [[0, 1], [0, 2, 2], [0, 1, 2]])
    )
    idf = np.array([0, np.log(3 / 2), np.log(3 / 2), 0])  # no image holds the last word
    counts = np.array([[1, 2, 1, 1], [1, 1, 0, 0], [1, 0, 2, 0], [1, 1, 1, 0]])
    expected = cosine_similarity(counts[:1] * idf, counts[1:] * idf)
    assert found["tf_idf"](asked, held, words) == pytest.approx(expected, abs=1e-6)


def test_precision_counts_as_many_hits_as_there_are_views(found):
    scores = np.array([[3, 1, 2, 0], [0, 0, 9, 1], [0, 0, 0, 0], [0, 0, 0, 5]])
    each = found["precisions"](scores, np.array([0, 1, 0, 2]), np.array([0, 0, 1, 2]))
    assert each.tolist() == [0.5, 1, 0, 1]


def test_the_search_finds_the_demos_views(found):
    precision = found["results"].query("dataset == 'demo-views'").groupby("scoring").precision
    assert precision.min()["signatures"] > 0.7


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"word_counts": [100]}, "Lower word_counts, or raise n_points"),
        ({"word_counts": [500], "n_points": 2000}, "too few keypoints for any of word_counts"),
        ({"datasets": ["demo-pairs"], "max_images": 20}, "must show one object"),
        ({"sources": ["demo-views"]}, "sources holds images of datasets"),
    ],
)
def test_refusals(wrong, advice, tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    with pytest.raises(InputError, match=advice):
        run_cells("instance_search", **SMALL | wrong, out=tmp_path)
