"""What systems leave in a folder is ignored, and a link that leads nowhere is named."""

import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset
from bowlab.reading.masks import images_less_masks
from bowlab.reading.unlabelled import images_in, readable

pytestmark = pytest.mark.filterwarnings("error::bowlab.InputWarning")

NAMES = ["cat/1.png", "dog/1.png"]
BINS = """#recycle|#Recycle|#snapshot|@Recycle|@Recently-Snapshot|@eaDir|$Recycle.Bin|RECYCLER
System Volume Information|Network Trash Folder|~snapshot|.snapshot|.zfs|.Trash-1000|lost+found"""


@pytest.fixture
def photos(tmp_path):
    return write_images(tmp_path / "photos", NAMES)


def test_bins_and_snapshots_are_ignored(photos):
    for name in BINS.replace("\n", "|").split("|"):
        write_images(photos, [f"{name}/1.png", f"cat/{name}/old/1.png"])
    assert load_dataset(photos).paths == images_less_masks(photos) == [photos / n for n in NAMES]


def test_classes_that_only_sound_like_bins_stay(tmp_path):
    classes = ["#1", "@home", "RECYCLED", "recycle", "recycler", "snapshot", "trash"]
    write_images(tmp_path, [f"{name}/1.png" for name in classes])
    assert load_dataset(tmp_path).classes == classes


@pytest.mark.parametrize("name", ["fox", "cat/v1.2", "cat/St. Ives", "cat/trip.old", "cat/2.PNG"])
def test_a_dead_link_is_named_until_its_disk_is_back(photos, tmp_path, name):
    target = tmp_path / "disk" / name
    (photos / name).symlink_to(target)
    for read in (load_dataset, images_less_masks, lambda folder: images_in([folder])):
        with pytest.raises(InputError, match=r"Connect the disk.*or remove the links") as error:
            read(photos)
        assert f"{photos / name} is a link to {target}, which is missing" in str(error.value)
        assert ("--skip-unreadable" in str(error.value)) == (read is load_dataset)
    write_images(tmp_path / "disk", [name if name.endswith("PNG") else f"{name}/2.png"])
    assert len(load_dataset(photos)) == len(images_less_masks(photos)) == 3


def test_a_dead_link_may_be_skipped_or_removed(photos, cli):
    (link := photos / "fox").symlink_to("fox")  # it leads only to itself
    with pytest.warns(InputWarning, match="fox is a link to fox, which is missing"):
        assert len(load_dataset(photos, skip_unreadable=True)) == 2
    with pytest.warns(InputWarning, match="fox is missing"):
        assert len(readable(images_in([photos], skip_unreadable=True), True)) == 2
    code, printed, _ = cli("check", photos, "--no-group-near-copies")
    assert code == 1 and "fox is a link" in printed
    link.unlink()
    assert len(load_dataset(photos)) == len(images_less_masks(photos)) == 2


def test_a_folder_that_is_a_dead_link_or_holds_only_one(tmp_path):
    (link := tmp_path / "photos").symlink_to(tmp_path / "disk")
    for folder in (link, tmp_path):
        for read in (images_less_masks, lambda path: load_dataset(path, skip_unreadable=True)):
            with pytest.raises(InputError, match=r"photos is a link to .*disk, which is missing"):
                read(folder)


def test_dead_links_that_are_plainly_no_images_are_ignored(photos):
    for name in (".#notes.txt", "notes.txt", "cat/run.lock", "paper.pdf", "~$labels.xlsx"):
        (photos / name).symlink_to("user@host.1234")
    assert len(load_dataset(photos)) == len(images_less_masks(photos)) == 2


@pytest.mark.parametrize("name", ["labels.csv", "metadata.csv"])
def test_a_dead_link_to_a_table_is_never_passed_over(photos, name):
    (photos / name).symlink_to("elsewhere.csv")
    with pytest.raises(InputError, match=r"which is missing.*--labels none"):
        load_dataset(photos, skip_unreadable=True)
    assert len(load_dataset(photos, labels="none")) == len(images_less_masks(photos)) == 2
