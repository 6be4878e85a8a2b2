"""The datasets that have names: what they are, where they lie and how to get them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from bowlab.core.environment import cache_folder, data_folder
from bowlab.core.errors import InputError, suggestion

DEMOS = ("demo-objects", "demo-textures", "demo-pairs", "demo-views")


@dataclass(frozen=True)
class Archive:
    """A zip file that holds all or part of a dataset.

    Attributes
    ----------
    url : str
        Its address.
    checksum : str
        A hash algorithm and the archive's hash, such as "md5:5882...".
    size : int
        Its approximate size in bytes.
    redirect_expires : bool
        Whether the address redirects to a link that expires. Each request then gets a query of its
        own, since an HTTP cache on the way might repeat an expired link.
    """

    url: str
    checksum: str
    size: int
    redirect_expires: bool = False

    @property
    def filename(self) -> str:
        """The last part of the address, which is the name that a browser would save it under."""
        return self.url.rsplit("/", 1)[1]

    def is_in(self, path: Path) -> bool:
        """Return whether the file at `path` has this archive's checksum."""
        algorithm, expected = self.checksum.split(":")
        with open(path, "rb") as file:
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            return hashlib.file_digest(file, lambda: hasher).hexdigest() == expected


_MIRFLICKR = "https://press.liacs.nl/mirflickr/mirflickr25k.v3b"
ARCHIVES = {
    "caltech101": [
        Archive(
            "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip",
            "sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
            137_414_764,
            redirect_expires=True,
        )
    ],
    "scenes15": [
        Archive(
            "https://web.archive.org/web/20070829035029/http://www-cvr.ai.uiuc.edu/ponce_grp/data/"
            "scene_categories/scene_categories.zip",
            "md5:58828019197b2ad0a7efb472e7a85c2a",
            92_000_000,
        )
    ],
    "mirflickr25k": [
        Archive(
            f"{_MIRFLICKR}/mirflickr25k.zip", "md5:a23d0a8564ee84cda5622a6c2f947785", 3_069_184_257
        ),
        Archive(
            f"{_MIRFLICKR}/mirflickr25k_annotations_v080.zip",
            "md5:aa0138c79892b1b670184d142380948f",
            207_220,
        ),
    ],
}
HOW_TO_GET = {
    "caltech101": "Run `bowlab fetch caltech101` (137 MB).",
    "scenes15": "Run `bowlab fetch scenes15` (92 MB).",
    "mirflickr25k": "Run `bowlab fetch mirflickr25k` (3.1 GB).",
    "mirflickr3k": "Run `bowlab fetch mirflickr3k`, which makes it from MIRFLICKR-25000 (3.1 GB).",
    "mirflickr25k-128": "Run `bowlab fetch mirflickr25k-128`, to crop MIRFLICKR-25000 (3.1 GB).",
    "imageclef2012": "Get it from https://www.imageclef.org/2012/photo-flickr/dataset, and unpack "
    "it as DATA/imageclef2012/{train,test}_images/images/<id>.jpg and "
    "DATA/imageclef2012/{train,test}_annotations/concepts/<concept>.txt.",
    "micc-flickr101": "Get it from http://www.micc.unifi.it/vim/datasets/micc-flickr-101/, and "
    "unpack it as DATA/micc-flickr101/<class>/*.jpg.",
    "neu-steel": "Get the NEU surface defect database of Song and Yan (Northeastern University, "
    "China), and put each defect's images in DATA/neu-steel/<defect>/.",
    "busi": "Get the breast ultrasound images of Al-Dhabyani and others (doi:10.1016/j.dib.2019."
    "104863), and put each class's scans in DATA/busi/<class>/.",
    "odir": "Get the retinas of the ODIR-5K challenge, and put them in DATA/odir with a labels.csv "
    "of file, label and group (the patient).",
    "elpv": "Get the solar cells from https://github.com/zae-bayern/elpv-dataset, and put them in "
    "DATA/elpv with a labels.csv of file and label.",
    "ukbench1000": "Get the UKBench photographs of Nistér and Stewénius, and put each run of four "
    "among the first 1,000 in a folder of its own, as DATA/ukbench1000/<object>/.",
    "dvd-covers": "Get the DVD covers of the Stanford Mobile Visual Search data set, and put them "
    "in DATA/dvd-covers/reference/ and DATA/dvd-covers/query/<camera>/.",
}

# The numbers of images and classes. Copies of a public dataset differ in bytes and in class names,
# but not in these.
PUBLIC_SIZES = {
    "caltech101": [(9144, 102)],
    "scenes15": [(4485, 15)],
    "mirflickr25k": [(25_000, 24)],
    "mirflickr25k-128": [(25_000, 24)],
    "mirflickr3k": [(2955, 24)],
    "imageclef2012": [(25_000, 94)],
    "micc-flickr101": [(7348, 101)],
    "neu-steel": [(600, 6), (1800, 6)],
}


def true_name(folder: str, n_images: int, n_classes: int) -> str:
    """Return the name under which results report the dataset in a folder called `folder`.

    A folder that has a public dataset's name, but not its `n_images` and `n_classes`, is marked, so
    that its results are not taken for results on the public dataset.
    """
    if folder in PUBLIC_SIZES and (n_images, n_classes) not in PUBLIC_SIZES[folder]:
        return f"{folder} (own folder)"
    return folder


class MissingDataset(InputError):
    """A dataset has a known name, but is not on this machine."""


def downloads_folder() -> Path:
    """Return the folder into which `bowlab fetch` puts datasets by default."""
    return cache_folder() / "datasets"


def locate(name_or_folder: str | os.PathLike[str]) -> Path:
    """Return the absolute path of the dataset that `name_or_folder` stands for.

    A known name is looked for under BOWLAB_DATA, among the downloads, and in the current folder, in
    that order. Anything else is a path, from the current folder or else from BOWLAB_DATA.
    """
    if name_or_folder in DEMOS:
        from bowlab.reading.demo import demo_folder

        return demo_folder(str(name_or_folder))
    folder = Path(name_or_folder).expanduser()
    under_data = [data / folder] if (data := data_folder()) else []
    if name_or_folder in HOW_TO_GET:
        places = [*under_data, downloads_folder() / folder, folder]
    else:
        places = [folder, *under_data]
    for place in places:
        if place.is_dir():
            return Path(os.path.abspath(place))
    dead_links = [place for place in places if os.path.islink(place) and not place.exists()]
    about_links = "".join(
        f" {link} is a link to {os.readlink(link)}, which is missing; connect that disk."
        for link in dead_links
    )
    if name_or_folder in HOW_TO_GET:
        raise MissingDataset(
            f"The dataset {name_or_folder} is not here.{about_links} "
            f"{HOW_TO_GET[str(name_or_folder)]} If you have it as DATA/{name_or_folder}, pass "
            "--data DATA or set BOWLAB_DATA."
        )
    advice = about_links or " " + suggestion(name_or_folder, [*DEMOS, *HOW_TO_GET])
    raise InputError(f"{str(name_or_folder)!r} is neither a folder nor a dataset's name.{advice}")
