"""`train_model`: the choice of a recipe, rare classes, what an estimate covers, and image size."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, noise
from PIL import Image
from scipy.ndimage import gaussian_filter

import bowlab
from bowlab import InputError, train_model
from bowlab.models.choosing import comparison_sample, default_candidates
from bowlab.models.sizes import common_size, find_size_leak


def clouds(seed, side=96, grain=2):
    smooth = gaussian_filter(noise(seed, (side, side)).astype(float), grain)
    return (128 + 40 * (smooth - smooth.mean()) / smooth.std()).clip(0, 255).astype(np.uint8)


def as_dataset(folder, images_by_class):
    """The images as files, each of them a group of its own."""
    for name, images in images_by_class.items():
        (folder / name).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / name / f"{number:03}.png")
    return bowlab.load_dataset(folder, group_near_copies=False)


def resized(image, width, height):
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BOX))


def test_the_default_recipe_is_the_one_that_validates_best(tmp_path):
    """Both classes hold the same patches, so only a recipe that knows their places can do it."""
    images = [np.vstack([clouds(n, 32, 3)[:16], clouds(99 + n, 32, 1)[:16]]) for n in range(40)]
    images = [np.pad(image, 4, "reflect") for image in images]
    sides = {"up": images[:20], "down": [image[::-1] for image in images[20:]]}
    training = train_model(as_dataset(tmp_path, sides))
    table = training.comparison.set_index("recipe")
    assert table.index.tolist() == ["ensemble-paper", "vlad", "multiscale"]
    assert training.recipe == table.validation_score.idxmax() != "ensemble-paper"
    assert training.estimate.measures().estimate["accuracy"] >= 0.9
    assert training.model.n_images_ == 40


def test_vlad_is_not_scored_on_the_images_that_made_its_words(textures):
    """On those, it gets every image of this set wrong, though most new images right."""
    some = textures.subset(range(0, 120, 2)).without(textures.classes[3:])
    training = train_model(some, ["dictionary-paper", "multiscale"])
    assert training.comparison.validation_score[1] > 0.7


def test_the_held_out_images_play_no_part_in_the_choice(textures):
    small = textures.subset(range(0, 280, 4))
    is_test = np.arange(70) % 5 == 0
    given = replace(small, is_test=is_test, groups_are_final=True)
    others = [textures.paths[4 * row + int(tested)] for row, tested in enumerate(is_test)]
    changed = replace(given, paths=others, y=np.where(is_test, 6 - given.y, given.y))
    first, second = (train_model(dataset, words=[2, 16]) for dataset in (given, changed))
    assert first.comparison.equals(second.comparison)
    assert np.array_equal(first.model.held_out_, second.model.held_out_)
    assert first.estimate.beats_guessing and not second.estimate.beats_guessing
    assert "not seen to beat guessing" in second.text
    assert "not seen to beat" not in first.text


def test_too_few_groups_to_validate_give_the_first_recipe(textures):
    few = textures.subset([*range(6), *range(40, 46)]).without(textures.classes[2:])
    training = train_model(few, words=[4, 8])
    assert (training.comparison, training.model.n_words) == (None, 4)
    assert "to compare recipes" in training.text


def test_a_recipe_that_the_images_are_too_small_for_is_passed_over(tmp_path):
    grains = {"fine": 0.6, "broad": 3}
    images = {name: [clouds(n, 16, grain) for n in range(12)] for name, grain in grains.items()}
    dataset = as_dataset(tmp_path, images)
    training = train_model(dataset, ["multiscale", "dictionary-paper"], words=4)
    assert training.recipe == "dictionary-paper" and "too small" in training.text
    with pytest.raises(InputError, match="too small"):
        train_model(dataset, "multiscale", words=[4, 8])


def test_recipes_are_compared_on_a_bounded_sample_that_keeps_rare_classes(textures):
    y = np.repeat(range(3), [5000, 30, 900])
    groups = np.where(y == 2, 10_000 + np.arange(5930) % 2, np.arange(5930))  # two clips
    large = replace(textures, paths=textures.paths[:1] * 5930, classes=[*"abc"], y=y, groups=groups)
    assert comparison_sample(large, seed=0).images.counts().to_dict() == {"a": 470, "b": 30}


@pytest.mark.parametrize(
    ("n_images", "any_orientation", "words"),
    [(8000, False, [512, 256, 512]), (8001, False, [512, 16, 16]), (1001, True, [512, 16, 16])],
)
def test_large_sets_get_shorter_vlad_bags(n_images, any_orientation, words):
    candidates = default_candidates(n_images, {"n_members": 1, "any_orientation": any_orientation})
    assert [candidate.model.n_words for candidate in candidates] == words


@pytest.mark.parametrize("recipe", ["ensemble-paper", "dictionary-paper"])
def test_a_rare_class_is_found(tmp_path, recipe):
    def draw(seeds, grain):
        return [clouds(seed, 40, grain + 0.4 * np.sin(seed)) for seed in seeds]

    images = {"good": draw(range(140), 1.3), "faulty": draw(range(200, 214), 2.1)}
    dataset = as_dataset(tmp_path, images)
    new = draw(range(300, 360), 1.3) + draw(range(400, 460), 2.1)
    recalls = {}
    for balanced in (False, True):
        model = train_model(dataset, recipe, words=32, balanced=balanced).model
        said = model.predict(new)
        recalls[balanced] = np.mean(said[:60] == "good"), np.mean(said[60:] == "faulty")
        assert np.array_equal(said, model.classes_[model.predict_proba(new).argmax(axis=1)])
    assert min(recalls[False]) < 0.35
    assert min(recalls[True]) >= 0.5


def test_one_image_more_of_a_class_does_not_decide_every_image():
    """The classes separate easily, so a small C is chosen, whose intercept can be unsteady."""
    fine, broad = ([clouds(seed, 48, grain) for seed in range(30)] for grain in (1, 2))
    settings = bowlab.RECIPES["vlad"] | {"n_words": 64, "n_components": 32, "balanced": True}
    model = bowlab.CodebookEnsemble(**settings, random_state=0)
    words_from = [clouds(seed, 48, 1 + seed % 2) for seed in range(100, 110)]
    model.fit(fine[:8] + broad[8:15], [0] * 8 + [1] * 7, words_from=words_from, group_copies=False)
    assert model.validation_score_ > 0.9
    assert model.score(fine[15:] + broad[15:], [0] * 15 + [1] * 15) > 0.9


def test_balancing_leaves_a_multi_label_model_as_it_is(pairs):
    some = pairs.subset(range(90))
    balanced, plain = (train_model(some, words=8, balanced=b).model for b in (True, False))
    assert np.array_equal(balanced.thresholds_, plain.thresholds_)
    assert np.array_equal(balanced.predict_proba(some.paths), plain.predict_proba(some.paths))


@pytest.mark.parametrize(("n_frames", "has_estimate"), [(40, False), (2, True)])
def test_classes_that_are_one_clip_are_named_as_untested(textures, n_frames, has_estimate):
    rows = np.r_[:80, 80 : 80 + n_frames, 120 : 120 + n_frames]
    groups = np.where(np.arange(280) < 80, np.arange(280), 1000 + textures.y)
    clips = replace(textures, groups=groups, groups_are_final=True).subset(rows)
    training = train_model(clips.without(textures.classes[4:]), words=16)
    assert f"could not be tested: {', '.join(textures.classes[2:4])}" in training.text
    assert (training.estimate is not None) == has_estimate == ("accuracy" in training.text)
    assert ("\nNo estimate." in training.text) != has_estimate
    assert f"    {textures.classes[0]} " in training.text  # its recall


def test_too_few_true_groups_leave_a_model_unable_to_flag(textures):
    clips = replace(textures, groups=textures.y, groups_are_final=True).subset(range(120))
    training = train_model(clips.without(textures.classes[3:]), words=4)
    assert training.model.familiarity_ is None and "not be able to flag" in training.text
    assert f"could not be tested: {', '.join(textures.classes[:3])}" in training.text


@pytest.mark.parametrize(
    ("columns", "size"),
    [(slice(None), 48), (slice(24, 72), (57, 40))],
    ids=["sizes", "shapes"],
)
def test_image_size_earns_no_accuracy(tmp_path, columns, size):
    """The classes are coin flips, which differ only in how their images were saved."""
    first = [clouds(seed)[:, columns] for seed in range(50)]
    second = [resized(clouds(seed), 48, 48) for seed in range(50, 100)]
    dataset = as_dataset(tmp_path, {"first": first, "second": second})
    honest = train_model(dataset, "dictionary-paper", words=32)
    assert "gives the class away" in honest.text and not honest.estimate.beats_guessing
    assert honest.model.max_side == size and honest.model.validation_score_ < 0.65
    kept = train_model(dataset, "dictionary-paper", words=32, keep_sizes=True)
    assert kept.model.max_side == 1024 and kept.estimate.beats_guessing


def blanks(*sizes):
    return [np.full(size, 9, np.uint8) for size in sizes]


def test_neither_a_thumbnail_nor_a_class_of_one_decides_the_common_size(tmp_path):
    images = {
        "large": blanks(*[(200, 200)] * 20),
        "small": blanks((20, 20), *[(100, 100)] * 19),
        "stray": blanks((30, 30)),
    }
    assert common_size(as_dataset(tmp_path, images), 1024) == 100


def test_one_class_of_many_that_has_its_own_size_is_found(tmp_path):
    images = {f"c{number}": blanks(*[(20, 20)] * 14) for number in range(11)}
    dataset = as_dataset(tmp_path, images | {"odd": blanks(*[(40, 40)] * 14)})
    assert find_size_leak(dataset).one_class == "odd"
    assert find_size_leak(dataset, max_side=20) is None
    concepts = replace(dataset, y=dataset.indicators.astype(int))
    assert find_size_leak(concepts).one_class == "odd" and common_size(concepts, 1024) == 20


def test_sizes_that_only_copies_share_give_nothing_away(tmp_path):
    sides = np.random.default_rng(0).permutation(np.arange(20, 60)).repeat(4)
    images = blanks(*zip(sides, sides, strict=True))
    dataset = as_dataset(tmp_path, {"a": images[:80], "b": images[80:]})
    assert find_size_leak(dataset) is not None
    assert find_size_leak(replace(dataset, groups=np.arange(160) // 4)) is None


def test_real_fields_are_found_among_coasts(real):
    scenes = bowlab.load_dataset(real("scenes15"), group_near_copies=False)
    scenes = scenes.without(set(scenes.classes) - {"Coast", "OpenCountry"})
    random = np.random.default_rng(0)
    coasts, fields = (random.permutation(np.flatnonzero(scenes.y == label)) for label in (0, 1))
    model = train_model(scenes.subset([*coasts[:140], *fields[:14]]), words=128).model
    found = bowlab.evaluate(model, scenes.subset([*coasts[-50:], *fields[-50:]]))
    assert found.by_class().recall.min() >= 0.5


def test_a_real_model_of_steel_flags_photographs(real):
    train, test = bowlab.split_dataset(bowlab.load_dataset(real("neu-steel")), 0.25)
    model = bowlab.CodebookEnsemble(4, n_members=1, n_points=100, step=40, random_state=0)
    model.fit(train.paths, train.labels, train.groups, group_copies=False)
    photographs = sorted(real("scenes15").glob("*/*.jpg"))[::50]
    assert model.unfamiliar(photographs).mean() >= 0.7
    assert model.unfamiliar(test.paths).mean() <= 0.1


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert "does better than guessing" in capsys.readouterr().out
    assert bowlab.load("textures.bowlab").balanced


def test_descriptor_files_whose_images_differ_in_size_need_the_flag(tmp_path):
    images = {"a": [clouds(n, 40) for n in range(8)], "b": [clouds(n, 80) for n in range(8, 16)]}
    dataset = as_dataset(tmp_path / "images", images)
    for seed, path in enumerate(dataset.paths):
        (folder := tmp_path / "described" / path.parent.name).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{path.stem}.npy", noise(seed))
    options = {"descriptor": bowlab.DescriptorFiles(tmp_path / "described"), "words": 4}
    with pytest.raises(InputError, match="keep_sizes=True"):
        train_model(dataset, **options)
    assert train_model(dataset, **options, keep_sizes=True).model.n_images_ == 16
