"""DeepPatches against transformers' own output, and the extras that it is built on."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
from helpers import ROOT, bowlab_process, noise
from skimage import data

import bowlab
from bowlab import BagOfWords, DeepPatches, InputError
from bowlab.descriptors.network import FAMILIES, FILES, Network
from bowlab.models.stored_parts import Handed

IMAGES = [noise(seed, (32, 32, 3)) for seed in range(11)]
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
SHAPE = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 8}
SHAPE |= {"image_size": 32, "intermediate_size": 32, "initializer_range": 0.1}


def write_model(folder, kind="dinov2", seed=0, colours=None, **settings):
    import torch
    import transformers

    torch.manual_seed(seed)
    if kind in ("clip", "siglip"):
        text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        settings = {"vision_config": SHAPE, "text_config": text | {"intermediate_size": 8}}
    else:
        settings = SHAPE | settings
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModel.from_config(config).eval()
    for part in model.modules():
        if isinstance(part, torch.nn.LayerNorm):  # so that skipping or repeating one shows
            part.weight.data.uniform_(0.5, 2)
            part.bias.data.uniform_(-0.5, 0.5)
    model.save_pretrained(folder)
    colours = {"image_mean": MEAN, "image_std": STD} | (colours or {})
    (folder / "preprocessor_config.json").write_text(json.dumps(colours))
    return getattr(model, "vision_model", model)


def plain_tokens(model, image, layer, mean=MEAN, std=STD):
    """The network's own output, with its layers past `layer` taken out."""
    import torch

    model, depth = deepcopy(model), model.config.num_hidden_layers
    lists = (part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    del next(part for part in lists if len(part) == depth)[layer:]
    model.config.num_hidden_layers = layer
    pixels = torch.tensor(((image / 255 - mean) / std).transpose(2, 0, 1)[None]).float()
    with torch.no_grad():
        tokens = model(pixels).last_hidden_state[0]
        if model.config.model_type == "clip_vision_model":  # it does this to the class token only
            tokens = model.post_layernorm(tokens)
        return 512 * torch.nn.functional.normalize(tokens).numpy()


def distances(ours, theirs):
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs, axis=1)


@pytest.fixture
def folder(tmp_path):
    write_model(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def passes(monkeypatch, empty_cache):
    """The number of images in each pass through a network."""
    sizes, tokens = [], Network.tokens

    def counted(self, images, layers):
        sizes.append(len(images))
        return tokens(self, images, layers)

    monkeypatch.setattr(Network, "tokens", counted)
    return sizes


FIRST_PATCH = {"dinov2_with_registers": 5, "deit": 2, "ijepa": 0}
FIRST_PATCH |= {"siglip": 0, "siglip_vision_model": 0}
SETTINGS = {"yolos": {"image_size": [32, 32], "num_detection_tokens": 5}}


@pytest.mark.deep
@pytest.mark.parametrize("kind", [*FAMILIES, "clip", "siglip"])
def test_tokens_are_the_networks(tmp_path, kind):
    model, first = write_model(tmp_path, kind, **SETTINGS.get(kind, {})), FIRST_PATCH.get(kind, 1)
    for layer in (1, 2, None):
        plain = plain_tokens(model, IMAGES[0], layer or 3)
        _, patches = DeepPatches(tmp_path, layer, 32, with_layers=[2]).describe(IMAGES[0])
        assert distances(patches, plain[first : first + 16]).max() < 20
        whole = DeepPatches(tmp_path, layer, 32, tokens="class")
        if first:
            assert distances(whole.describe(IMAGES[0])[1], plain[:1]).max() < 20
        else:
            with pytest.raises(InputError, match="no class token"):
                whole.describe(IMAGES[0])
    frames, patches = DeepPatches(tmp_path, size=16).describe(noise(shape=(20, 60)))
    assert frames[:, :2].tolist() == [[14.5, 4.5], [44.5, 4.5], [14.5, 14.5], [44.5, 14.5]]
    assert np.allclose(np.linalg.norm(patches, axis=1), 512)


@pytest.mark.deep
@pytest.mark.parametrize(
    ("colours", "mean", "std"),
    [
        ({"do_normalize": False}, 0, 1),
        ({"do_normalize": False, "image_mean": None, "do_rescale": False}, 0, 1 / 255),
        ({"rescale_factor": 1 / 127.5}, np.divide(MEAN, 2), np.divide(STD, 2)),
    ],
)
def test_pixels_are_scaled_as_the_processor_says(tmp_path, colours, mean, std):
    plain = plain_tokens(write_model(tmp_path, colours=colours), IMAGES[0], 3, mean, std)
    assert distances(DeepPatches(tmp_path, size=32).describe(IMAGES[0])[1], plain[1:]).max() < 20


def hash_of_files(folder):
    """As saved models have always recorded it."""
    paths = [folder / name for name in FILES]
    keys = (hashlib.sha256(path.read_bytes()).hexdigest() + path.suffix for path in paths)
    return hashlib.sha256("".join(f"{key!r}\0" for key in keys).encode()).hexdigest()[:16]


@pytest.mark.deep
def test_dinov2_is_known_by_its_files_alone(tmp_path):
    write_model(tmp_path, colours={"do_normalize": True, "rescale_factor": 0.00392156862745098})
    assert DeepPatches(tmp_path).weights == hash_of_files(tmp_path)


@pytest.mark.deep
@pytest.mark.parametrize("kind", ["clip_vision_model", "yolos", "data2vec-vision"])
def test_an_older_saved_model_gets_the_descriptors_that_it_was_trained_with(tmp_path, kind):
    import torch

    model = write_model(tmp_path, kind, colours={"do_normalize": False}, **SETTINGS.get(kind, {}))
    pixels = torch.tensor(((IMAGES[0] / 255 - MEAN) / STD).transpose(2, 0, 1)[None]).float()
    with torch.no_grad():
        then = 512 * torch.nn.functional.normalize(model(pixels).last_hidden_state[0, -16:])
    record = {"part": "descriptor", "ours": True, "name": "DeepPatches"}
    record |= {"settings": {"model": str(tmp_path), "size": 32}, "weights": hash_of_files(tmp_path)}
    saved = Handed(tmp_path).from_json(record)
    assert distances(deepcopy(saved).describe(IMAGES[0])[1], then.numpy()).max() < 20
    assert saved.weights == hash_of_files(tmp_path)
    if kind in FAMILIES:
        assert DeepPatches(tmp_path).weights != saved.weights


@pytest.mark.deep
def test_a_worker_with_other_weights_refuses(folder, empty_cache):
    sent = pickle.dumps(DeepPatches(folder, size=32))
    write_model(folder, seed=1)
    with pytest.raises(InputError, match="other weights"):
        BagOfWords(5, descriptor=pickle.loads(sent)).fit(IMAGES)


@pytest.mark.deep
def test_a_card_that_does_not_work_is_passed_over(tmp_path, monkeypatch, empty_cache):
    import torch

    def ones(*shape, device=None, ones=torch.ones, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return ones(*shape, device=device, **options)

    plain = plain_tokens(write_model(tmp_path, seed=2), IMAGES[0], 3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert distances(DeepPatches(tmp_path, size=32).describe(IMAGES[0])[1], plain[1:]).max() < 20


@pytest.mark.deep
def test_a_gpu_gives_the_processors_descriptors(tmp_path, monkeypatch):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    monkeypatch.setenv("BOWLAB_CACHE_GB", "0")
    model = write_model(tmp_path / "gpu", seed=3)
    plain = np.vstack([plain_tokens(model, image, 3)[1:] for image in IMAGES])

    def patches(folder, batches):
        descriptor = DeepPatches(folder, size=32)
        return np.vstack([d for batch in batches for _, d in descriptor.describe_batch(batch)])

    on_gpu = patches(tmp_path / "gpu", [IMAGES])
    assert torch.cuda.memory_allocated() >= 4 * model.num_parameters()  # the weights are there
    one_by_one = patches(tmp_path / "gpu", [[image] for image in IMAGES])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_processor = patches(shutil.copytree(tmp_path / "gpu", tmp_path / "processor"), [IMAGES])

    others = {"unrounded": plain, "one by one": one_by_one, "processor": on_processor}
    for name, other in others.items():
        apart = distances(on_gpu, other)
        print(f"{name}: median {np.median(apart):.2f}, largest {apart.max():.2f}")
        assert apart.max() < 20


@pytest.mark.deep
def test_one_pass_serves_every_layer_and_the_class_token(folder, passes, empty_cache):
    for options in ({"with_layers": [1, 2]}, {"layer": 1}, {"layer": 2, "tokens": "class"}):
        BagOfWords(5, descriptor=DeepPatches(folder, size=32, **options)).fit_transform(IMAGES)
    assert sum(passes) == len(IMAGES)
    assert max(passes) > 1
    files = list(empty_cache.glob("work/descriptors*/*"))
    assert len(files) == 3 * len(IMAGES)
    assert all(file.stat().st_size < 17 * 24 + 300 for file in files)  # a byte a number


@pytest.mark.deep
def test_results_depend_on_neither_threads_nor_the_cache(folder, monkeypatch, tmp_path):
    images, found = [noise(seed, (32, 32, 3)) for seed in range(130)], []
    descriptor = pickle.loads(pickle.dumps(DeepPatches(folder, 2, 32)))  # as a worker gets it
    for jobs, limit in [("1", "1"), ("3", "0")]:
        monkeypatch.setenv("BOWLAB_CACHE", str(tmp_path / jobs))
        monkeypatch.setenv("BOWLAB_JOBS", jobs)
        monkeypatch.setenv("BOWLAB_CACHE_GB", limit)
        found.append(BagOfWords(9, descriptor=descriptor, random_state=0).fit_transform(images))
    assert np.array_equal(*found)


@pytest.mark.deep
def test_the_weights_are_the_key_and_not_their_folder(folder, tmp_path, passes):
    model = BagOfWords(5, descriptor=DeepPatches(folder, size=32), random_state=0)
    bags = model.fit_transform(IMAGES)
    bowlab.save(model, tmp_path / "saved")
    copy = DeepPatches(shutil.copytree(folder, tmp_path / "copy"), size=32)
    write_model(folder, seed=1)
    with pytest.raises(InputError, match="other weights"):
        bowlab.load(tmp_path / "saved")
    assert np.array_equal(bowlab.load(tmp_path / "saved", descriptor=copy).transform(IMAGES), bags)
    assert sum(passes) == len(IMAGES)
    model.set_params(descriptor=DeepPatches(folder, size=32))
    assert not np.allclose(model.fit_transform(IMAGES), bags)


@pytest.mark.deep
def test_twelve_bits_in_sixteen_are_not_black(folder):
    deep = DeepPatches(folder, size=32)
    twelve = IMAGES[0].astype(np.uint16) * 16
    assert distances(deep.describe(twelve)[1], deep.describe(IMAGES[0])[1]).max() < 20


@pytest.mark.deep
def test_no_code_is_run_and_no_pickle_is_loaded(folder, empty_cache):
    (folder / "own.py").write_text(f"open({str(folder / 'sprung')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (folder / "config.json").write_text(json.dumps(config))
    DeepPatches(folder, size=32).describe(IMAGES[0])
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(InputError, match="its model_type is own"):
        DeepPatches(folder, size=32).describe(IMAGES[0])
    assert not (folder / "sprung").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        DeepPatches(folder)


@pytest.mark.deep
def test_bad_settings_and_models_are_named(folder):
    for wrong in ([0], [4], 2):
        with pytest.raises(InputError, match="with_layers must"):
            DeepPatches(folder, with_layers=wrong)
    for options, message in [({"layer": 4}, "layers 1 to 3"), ({"size": 30}, "multiple of 8")]:
        with pytest.raises(InputError, match=message):
            DeepPatches(folder, **options)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 4}))
    with pytest.raises(InputError, match="it lacks"):
        DeepPatches(folder).describe(IMAGES[0])
    for kind in ("resnet", "swin", "vit_mae"):
        (folder / "config.json").write_text(json.dumps(config | {"model_type": kind}))
        with pytest.raises(InputError, match=f"not a plain vision transformer.*{kind}"):
            DeepPatches(folder)


@pytest.mark.deep
def test_without_network_or_weights_one_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"dinov2-smal is .*downloaded.*DeepPatches\(folder\)"):
        DeepPatches("facebook/dinov2-smal")


def test_without_the_extra_one_message_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install .*\[deep\]"):
        bowlab.CodebookEnsemble(**bowlab.RECIPES["dinov2"]).fit(IMAGES, np.arange(11) % 2)


@pytest.mark.deep
def test_the_package_does_not_import_torch():
    code = "import sys, bowlab; bowlab.DeepPatches; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.deep
def test_the_real_model_trains_and_predicts_in_a_new_process(textures, tmp_path, cli):
    import transformers

    try:
        deep = DeepPatches()
    except InputError:
        pytest.skip("needs the weights of facebook/dinov2-small")
    photo = data.astronaut()[:448:2, :448:2]
    model = transformers.AutoModel.from_pretrained(deep.model)
    plain = plain_tokens(model, photo, 12, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    assert np.median(distances(deep.describe(photo)[1], plain[1:])) < 20

    for row in [*range(9), *range(40, 49)]:
        path = textures.paths[row]
        target = tmp_path / ("images" if row % 40 else "new") / path.parent.name
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    assert cli("train", tmp_path / "images", "--recipe", "dinov2", "--out", tmp_path / "m")[0] == 0
    rows = bowlab_process("predict", tmp_path / "m", tmp_path / "new").stdout.splitlines()
    assert [row.split(",")[1] for row in rows[1:]] == textures.classes[:2]


class Costly:
    """A user's descriptor with the same extras, which records the batches that it is given."""

    worth_caching, cache_key = True, "costly"

    def __init__(self):
        self.batches = []

    def describe(self, image):
        raise AssertionError("describe_batch comes first")

    def describe_batch(self, images):
        self.batches.append(len(images))
        return [(np.zeros((len(image), 3)), image.astype(np.float16)) for image in images]


def test_a_users_descriptor_gets_batches_and_is_cached(empty_cache):
    costly, images = Costly(), [noise(seed) for seed in range(11)]
    model = BagOfWords(5, descriptor=costly, assignment="hard", pooling="sum")
    bags = model.fit_transform(images)
    assert costly.batches == [8, 3]
    plain = [bowlab.encode(image, model.codebook_.words, "hard", pooling="sum") for image in images]
    assert np.array_equal(bags, plain)
    assert bowlab.sample_descriptors(images, 5, costly).dtype == np.float16


@pytest.mark.filterwarnings("ignore:Running jobs")
def test_stored_descriptors_stay_under_their_limit(empty_cache, monkeypatch, cli):
    monkeypatch.setenv("BOWLAB_CACHE_GB", "0.0002")
    bowlab.sample_descriptors([noise(seed) for seed in range(150)], 5, Costly())
    sizes = [file.stat().st_size for file in empty_cache.glob("work/*/*")]
    assert 150_000 < sum(sizes) <= 200_000
    cli("cache", "clear")
    assert not list(empty_cache.glob("work/descriptors*/*"))
    monkeypatch.setenv("BOWLAB_CACHE_GB", "lots")
    with pytest.raises(InputError, match="BOWLAB_CACHE_GB"):
        bowlab.sample_descriptors([noise()], 5, Costly())
