"""A codebook and its settings, as a scikit-learn transformer uses them."""

import pickle

import numpy as np
import pytest
import skimage.data
from helpers import noise
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import bowlab
from bowlab import BagOfWords, CodebookPlan, DenseSIFT, InputError

COINS = skimage.data.coins()


def learn(*arguments, **options):
    return bowlab.learn_codebooks([CodebookPlan(*arguments, **options)])[0]


def test_bag_of_words_is_a_scikit_learn_transformer(textures):
    pipeline = make_pipeline(BagOfWords(random_state=0), SVC(kernel="linear"))
    search = GridSearchCV(clone(pipeline), {"bagofwords__n_words": [2, 100]}, cv=2)
    search.fit(textures.paths[::2], textures.y[::2])
    assert search.best_params_ == {"bagofwords__n_words": 100}
    assert search.score(textures.paths[1::2], textures.y[1::2]) > 0.5
    words = pickle.loads(pickle.dumps(search.best_estimator_))[0]
    arrays = np.array([bowlab.read_image(path) for path in textures.paths[:5]])
    assert np.array_equal(
        words.transform(arrays), search.best_estimator_[0].transform(textures.paths[:5])
    )


def test_a_codebook_refuses_other_descriptor_settings():
    codebook = learn([noise()], 4, descriptor=DenseSIFT(4))
    assert clone(BagOfWords(codebook=codebook, step=4)).fit_transform([noise()]).shape == (1, 4)
    with pytest.raises(InputError, match=r"made with DenseSIFT.step=4.*DenseSIFT.step=6"):
        BagOfWords(codebook=codebook).fit([noise()])
    model = BagOfWords(4).fit([noise()])
    bags = model.transform([noise()])
    assert np.array_equal(model.set_params(scales=[2], sigma=9).transform([noise()]), bags)


def test_one_path_is_not_a_list_of_images():
    with pytest.raises(InputError, match="list of image paths"):
        BagOfWords().fit("photos")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assignment": "fisher"}, "method='gmm'"),
        ({"colour": "opponent", "keypoints": "dog"}, "grey images only"),
        ({"n_components": 129}, "cannot exceed 128"),
        ({"pyramid": 9}, "stops at"),
        ({"root": "false"}, "True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        bowlab.BagOfWords(5, **options).fit([COINS])
