"""Nets for word numbers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from pujax.nets.layers import Conv, Dense, Dropout


class TextCNN(nn.Module):
    """The paper's text net: trained embeddings, convolutions of widths 5 and 3, and the mean over the text.

    It reads token numbers, with 0 as padding at the end, and padding never changes a score. Given texts, `pujax.fit`
    keeps the `vocabulary - 1` commonest words, and the first `max_length` of those in each text. Training sees a
    random stretch of `crop` tokens, which is quicker, less a `word_dropout` share of them. Both keep the net from
    knowing each labelled text by heart.
    """

    vocabulary: int = 10_000
    max_length: int = 300
    features: int = 100
    crop: int = 48
    word_dropout: float = 0.0

    @nn.compact
    def __call__(self, tokens: Array, train: bool = False) -> Array:
        if train and tokens.shape[1] > self.crop:
            spare = jnp.maximum((tokens > 0).sum(1) - self.crop, 0)
            start = jax.random.randint(self.make_rng("dropout"), spare.shape, 0, spare + 1)
            tokens = jnp.take_along_axis(tokens, start[:, None] + jnp.arange(self.crop), 1)
        present = (tokens > 0)[..., None]
        # Padding looks up a row that does not exist. Its gradient is then dropped, and not piled on one row.
        table = nn.Embed(self.vocabulary, self.features, embedding_init=nn.initializers.normal(0.02)).embedding
        x = jnp.where(present, table.at[jnp.where(tokens > 0, tokens, self.vocabulary)].get(mode="fill"), 0)
        x *= Dropout(self.word_dropout)(present.astype(x.dtype), train)
        for size in (5, 3):
            x = nn.relu(Conv(self.features, size)(jnp.pad(x, ((0, 0), (size // 2, size // 2), (0, 0))))) * present
        pooled = x.sum(1) / jnp.maximum(present.sum(1), 1)
        # Unnormalised, the means differ so little that every logit saturates together before any text is told apart.
        pooled = nn.BatchNorm(use_running_average=not train, momentum=0.9, use_bias=False)(pooled)
        return Dense(1)(pooled)[:, 0]
