"""PU learning on pretrained sentence embeddings. Needs `pip install sentence-transformers`, which pujax does not.

python examples/sentence_embeddings.py [FOLDER]
"""

import sys

import numpy as np
from sentence_transformers import SentenceTransformer

import pujax

rt = pujax.datasets.load("rt", *sys.argv[1:])
embedder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
x, x_test = (embedder.encode(texts.tolist()) for texts in (rt.x_train, rt.x_test))

for draw in range(3):
    sample = pujax.datasets.hide_labels(rt.y_train, 426, seed=draw)
    model = pujax.fit(x[sample.positive], x[sample.unlabeled])
    print(f"accuracy {np.mean(pujax.predict(model, x_test) == rt.y_test):.1%}, prior {model.prior:.2f}")
