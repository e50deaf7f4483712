"""Film reviews, with and without a pretrained encoder. Needs the `pretrained` extra, and downloads 130 MB once.

python examples/pretrained_text.py [FOLDER]
"""

import sys

import numpy as np

import pujax

rt = pujax.datasets.load("rt", *sys.argv[1:])
sample = pujax.datasets.hide_labels(rt.y_train, 426)

for encoder in None, "intfloat/e5-small-v2":
    model = pujax.fit(rt.x_train[sample.positive], rt.x_train[sample.unlabeled], pretrained=encoder)
    print(f"{encoder}: accuracy {np.mean(pujax.predict(model, rt.x_test) == rt.y_test):.1%}, prior {model.prior:.2f}")
