"""The records of nets and encoders."""

from pujax.storage.schema import entry

_TABLE = "scales columns numbers dates flagged categories"
ENTRIES = (
    # Nets
    entry("mlp", "nets.dense.MLP", "hidden batch_norm dropout input_dropout activation input_noise"),
    entry("auto-mlp", "nets.dense.AutoMLP", ""),
    entry("table-net", "nets.tables.TableNet", "numbers hidden ramps"),
    entry("conv-net", "nets.images.ConvNet", "head dropout"),
    entry("photo-net", "nets.images.PhotoNet", "channels"),
    entry("text-cnn", "nets.text.TextCNN", "vocabulary max_length features crop word_dropout"),
    # Encoders, and their parts
    entry("raw", "features.arrays.RawEncoder", "row_shape"),
    entry("columns", "features.arrays.ColumnEncoder", "scales row_shape"),
    entry("pixels", "features.images.PixelEncoder", "gain row_shape"),
    entry("components", "features.images.ComponentEncoder", "mean directions row_shape"),
    entry("photos", "features.photos.PhotoEncoder", "gain shrink row_shape"),
    entry(
        "pretrained", "features.pretrained.PretrainedEncoder", "name revision columns row_shape pixel_range mean gain"
    ),
    entry("patches", "features.patches.PatchEncoder", "photos patterns offsets mean directions"),
    entry("sparse", "features.sparse.SparseEncoder", "gain width kept"),
    entry("dense-columns", "features.sparse.DenseColumnsEncoder", "scales width kept"),
    entry("table", "features.tables.TableEncoder", _TABLE),
    entry("narrow-table", "features.tables.NarrowTableEncoder", _TABLE),
    entry("sparse-table", "features.tables.SparseTableEncoder", "others texts"),
    entry("tokens", "features.text.TokenEncoder", "words length"),
    entry("topics", "features.topics.TopicEncoder", "inner columns topics length"),
    entry("column-scales", "features.arrays.ColumnScales", "centre width mean gain"),
    entry("tf-idf", "features.text.Tfidf", "idf terms by_characters composes"),
    entry("categories", "features.categories.Categories", "levels coverage"),
)
