"""From the user's rows to what a learner reads. Each encoder declares the kind of rows that it makes."""

from pujax.features.arrays import ColumnEncoder, RawEncoder
from pujax.features.base import Encoder, Kind, Source
from pujax.features.choice import encoders_for, likeliest_encoder, offered
from pujax.features.images import ComponentEncoder, PixelEncoder
from pujax.features.inputs import as_rows, check_alike, is_table, is_texts, take
from pujax.features.patches import PatchEncoder
from pujax.features.photos import PhotoEncoder
from pujax.features.pretrained import PretrainedEncoder
from pujax.features.sparse import DenseColumnsEncoder, SparseEncoder
from pujax.features.tables import NarrowTableEncoder, SparseTableEncoder, TableEncoder
from pujax.features.text import TokenEncoder
from pujax.features.topics import TopicEncoder

__all__ = [
    "ColumnEncoder",
    "ComponentEncoder",
    "DenseColumnsEncoder",
    "Encoder",
    "Kind",
    "NarrowTableEncoder",
    "PatchEncoder",
    "PhotoEncoder",
    "PixelEncoder",
    "PretrainedEncoder",
    "RawEncoder",
    "Source",
    "SparseEncoder",
    "SparseTableEncoder",
    "TableEncoder",
    "TokenEncoder",
    "TopicEncoder",
    "as_rows",
    "check_alike",
    "encoders_for",
    "is_table",
    "is_texts",
    "likeliest_encoder",
    "offered",
    "take",
]
