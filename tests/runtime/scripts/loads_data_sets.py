"""Loads Keras's data sets with no network."""

import socket
import urllib.request

import tensorflow as tf


class Offline(BaseException):
    pass


def refuse(*args, **kwargs):
    raise Offline


urllib.request.OpenerDirector.open = socket.getaddrinfo = socket.create_connection = refuse
datasets = tf.keras.datasets


def form(*arrays):
    return [(array.shape, str(array.dtype)) for array in arrays]


for grey in (datasets.mnist, datasets.fashion_mnist):
    train, test = grey.load_data()
    assert form(*train, test[0]) == [((60000, 28, 28), "uint8"), ((60000,), "uint8"), ((10000, 28, 28), "uint8")]
    assert set(train[1]) == set(range(10))

train, _ = datasets.cifar10.load_data()
assert form(*train) == [((50000, 32, 32, 3), "uint8"), ((50000, 1), "uint8")]
_, test = datasets.cifar100.load_data("coarse")
assert (test[0].shape, test[1].max()) == ((10000, 32, 32, 3), 19)

(texts, topics), _ = datasets.reuters.load_data(num_words=100)
assert (len(texts), max(map(max, texts)), texts[0][0], topics.max()) == (8982, 99, 1, 45)
assert len(datasets.imdb.get_word_index()) == 88584
assert datasets.boston_housing.load_data()[0][0].shape == (404, 13)

try:
    datasets.mnist.load_data("mine.npz")  # Keras itself gets the cached file, and finds it damaged.
except Offline:
    pass
else:
    raise AssertionError("a cached file was passed over")
