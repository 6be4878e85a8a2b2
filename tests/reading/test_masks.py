"""A file is a mask only if it is named like one, looks like one, and was not asked for."""

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import noise, write_images
from PIL import Image

from bowlab import InputError, InputWarning, load_dataset
from bowlab.reading.left_out import Reason
from bowlab.reading.masks import images_less_masks
from bowlab.reading.unlabelled import images_in

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ll]eft out")

PHOTOGRAPH = skimage.data.camera()[::4, ::4]
CLASSES = ["cat/1.png", "cat/2.png", "dog/1.png", "dog/2.png"]


def write(root, names, pixels=None, **options):
    """Write `pixels` under each name, or else a different barcode."""
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        barcode = np.tile(noise(seed, (1, 48)) > 128, (40, 1)) * np.uint8(255)
        Image.fromarray(barcode if pixels is None else pixels).save(root / name, **options)
    return root


def names_in(paths, root):
    return {path.relative_to(root).as_posix() for path in paths}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/{}.png", "{0}/{1}_mask.png"),
        ("{}/scan ({}).png", "{0}/scan ({1})_mask_1.png"),
        ("{}/{}.png", "{0}/{1}-pixels0.png"),
        ("{}/{}.jpg", "{0}/{1}.png"),
        ("{}/image_{}.png", "{0}/mask_{1}.png"),
        ("{}/images/{}.png", "{0}/masks/{1}.png"),
        ("images/{}/{}.png", "annotations/{0}/{1}.png"),
        ("{}/{}.png", "{0} GT/{1}.png"),
        ("{}/{}.png", "ground_truth/{0}{1}.png"),
        ("{}/{}.png", "{0}/masks/{1}.png"),
        ("{}/{}.png", "masks/{0}/{1}.png"),
        ("train_images/{}/{}.png", "train_labels/{0}/{1}.png"),
        ("{}_with_mask/{}.png", "{0}_with_mask/{1}_mask.png"),
    ],
)
def test_masks_are_never_learnt_from(tmp_path, image, mask):
    pairs = [(label, n) for label in ("calm", "wild") for n in (1, 2)]
    write_images(tmp_path, images := [image.format(*pair) for pair in pairs])
    for seed, path in enumerate(tmp_path / mask.format(*pair) for pair in pairs):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed) > 128).save(path)
    with pytest.warns(InputWarning, match="is a mask"):
        dataset = load_dataset(tmp_path)
    assert dataset.paths == [tmp_path / name for name in images]
    assert [label[:4] for label in dataset.labels] == ["calm", "calm", "wild", "wild"]
    assert dataset.n_left_out(Reason.MASK) == 4
    assert images_less_masks(tmp_path) == dataset.paths


def test_pictures_that_are_only_named_like_masks_stay(tmp_path):
    names = ["a/1.png", "a/1.jpg", "a/1_left.png", "b/mask_1.png", "b/label.png"]
    assert len(load_dataset(write_images(tmp_path, names))) == 5
    for seed, name in enumerate(names):  # drawings are all as flat as masks
        Image.fromarray(noise(seed) > 128).save(tmp_path / name, "PNG")
    assert len(load_dataset(tmp_path)) == 5


@pytest.mark.parametrize(
    "names",
    [
        ["cat/wine.jpg", "cat/wine label.jpg"],
        ["cat/mustang.jpg", "cat/mustang_GT.jpg"],
        ["cat/1_mask.png", "cat/2_seg.png", "dog/1-annotation.png"],
        ["cat/images/3.jpg", "cat/masks/3.jpg"],
        ["labels/1.jpg", "labels/2.jpg"],
    ],
)
def test_photographs_are_never_dropped_by_name(tmp_path, names):
    write(write_images(tmp_path, CLASSES), names, PHOTOGRAPH)
    assert names_in(load_dataset(tmp_path).paths, tmp_path) == {*CLASSES, *names}
    assert names_in(images_less_masks(tmp_path), tmp_path) == {*CLASSES, *names}


def test_one_photograph_among_masks_of_the_same_name_stays(tmp_path):
    write(write_images(tmp_path, CLASSES), [name.replace(".", "_gt.") for name in CLASSES])
    write(tmp_path, cars := ["dog/mustang.png", "dog/mustang_gt.png"], PHOTOGRAPH)
    assert names_in(load_dataset(tmp_path).paths, tmp_path) == {*CLASSES, *cars}


def test_a_shaded_file_among_many_masks_is_doubtful(tmp_path):
    images = [f"{'ab'[n % 2]}/{n}.png" for n in range(11)]
    write(write_images(tmp_path, images), [name.replace(".", "_mask.") for name in images])
    write(tmp_path, ["b/7_mask.png"], PHOTOGRAPH)
    with pytest.raises(InputError, match=r"--doubtful-masks.*\n  b/7_mask\.png$"):
        load_dataset(tmp_path)


def test_thin_blurred_masks_in_a_folder_of_their_own(tmp_path):
    crack = cv2.GaussianBlur(
        cv2.line(np.zeros((99, 99), np.uint8), (0, 5), (98, 70), 255), (3, 3), 0
    )
    write(write_images(tmp_path, ["images/1.png"]), ["masks/1.png"], crack)
    assert images_less_masks(tmp_path) == [tmp_path / "images/1.png"]


def test_a_mask_that_was_replaced_is_judged_again(tmp_path):
    write(write_images(tmp_path, CLASSES), ["cat/1_mask.png"])
    assert len(images_less_masks(tmp_path)) == 4
    write(tmp_path, ["cat/1_mask.png"], PHOTOGRAPH)
    assert len(images_less_masks(tmp_path)) == 5


BLOB = cv2.circle(np.zeros((128, 128), np.uint8), (60, 70), 30, 255, -1)
MASKS = {
    "empty.png": BLOB * 0,
    "zero and one.png": BLOB // 255,
    "compressed.jpg": BLOB,
    "resized.png": cv2.resize(BLOB, (200, 200)),
    "coloured.png": np.dstack([BLOB, BLOB.T, BLOB * 0]),
    "64 instances.png": np.kron(np.arange(64).reshape(8, 8) * 9, np.ones((16, 16))).astype("u2"),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks_as_programs_save_them(tmp_path, kind):
    write(write_images(tmp_path, CLASSES), [f"cat/1_mask{kind[-4:]}"], MASKS[kind])
    assert names_in(load_dataset(tmp_path).paths, tmp_path) == set(CLASSES)


@pytest.mark.parametrize(
    ("names", "pixels"),
    [
        *[
            ([f"{folder}/1.png", f"{folder}/2.png"], None)
            for folder in ["shipping_label", "labels", "mask", "GT cars", "cat label"]
        ],
        (["shipping_label/red/1.png", "shipping_label/red/2.png"], None),
        (["barcode/label_1.png", "barcode/label_2.png"], None),
        (["cat/1_GT.png"], np.pad(PHOTOGRAPH[::4, ::4], 50, constant_values=255)),
    ],
)
def test_a_doubt_about_masks_is_put_to_the_user(tmp_path, cli, names, pixels):
    write(write_images(tmp_path, CLASSES), names, pixels)
    code, _, said = cli("check", tmp_path)
    assert code == 1 and names[0] in said
    assert "--doubtful-masks keep" in said and "--doubtful-masks drop" in said
    assert len(load_dataset(tmp_path, doubtful_masks="keep")) == 4 + len(names)
    code, printed, _ = cli("check", tmp_path, "--doubtful-masks", "drop", "--no-group-near-copies")
    assert code == 0 and "4 images, 2 classes" in printed
    assert len(images_less_masks(tmp_path)) == 4 + len(names)  # a search loses nothing by them


def test_keeping_doubtful_files_keeps_no_certain_mask(tmp_path):
    write(write_images(tmp_path, CLASSES), ["shipping_label/1.png", "cat/1_mask.png"])
    dataset = load_dataset(tmp_path, doubtful_masks="keep")
    assert (len(dataset), dataset.skipped) == (5, ("cat/1_mask.png is a mask",))
    with pytest.raises(InputError, match=r"doubtful_masks cannot be 'kept'\. Did you mean 'keep'"):
        load_dataset(tmp_path, doubtful_masks="kept")


def test_masks_of_drawings_are_doubtful(tmp_path):
    with pytest.raises(InputError, match="--doubtful-masks"):
        load_dataset(write(tmp_path, [*CLASSES, "cat/1_mask.png"]))
    assert len(load_dataset(tmp_path, doubtful_masks="drop")) == 4


@pytest.mark.parametrize("listed", ["cat/1_mask.png", "masks/cat/7.png", "shipping_label/7.png"])
def test_a_file_that_the_table_lists_is_kept(tmp_path, listed):
    write(write_images(tmp_path, CLASSES), [listed, "dog/1_mask.png"])
    rows = [f"{name},{name[:3]}" for name in [*CLASSES, listed]]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    dataset = load_dataset(tmp_path)
    assert names_in(dataset.paths, tmp_path) == {*CLASSES, listed}
    assert dataset.skipped == ("dog/1_mask.png is a mask",)


@pytest.mark.parametrize(
    "table", ["file,label|a.png,x|b,y", "mask,scan,label|masks/a.png,a,x|masks/b.png,b,y"]
)
def test_a_table_means_the_image_and_not_its_mask(tmp_path, table):
    write(write_images(tmp_path, ["images/a.png", "images/b.png"]), ["masks/a.png", "masks/b.png"])
    (tmp_path / "labels.csv").write_text(table.replace("|", "\n"))
    assert names_in(load_dataset(tmp_path).paths, tmp_path) == {"images/a.png", "images/b.png"}


def test_a_list_of_masks_is_no_label_table(tmp_path):
    write(write_images(tmp_path, CLASSES), masks := ["cat/1_mask.png", "dog/1_mask.png"])
    (tmp_path / "masks.txt").write_text("\n".join(masks))
    assert names_in(load_dataset(tmp_path).paths, tmp_path) == set(CLASSES)


@pytest.mark.filterwarnings("error")
def test_a_file_or_folder_on_the_command_line_is_kept(tmp_path):
    write(write_images(tmp_path, ["images/1.png"]), ["masks/1.png"])
    mask = tmp_path / "masks/1.png"
    assert images_in([mask]) == images_in([mask.parent]) == [mask]
    assert images_in([tmp_path, mask]) == [tmp_path / "images/1.png", mask]
