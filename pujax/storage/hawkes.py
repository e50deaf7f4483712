"""The records of a Hawkes process. Its window, periods and fields are those of an intensity."""

from pujax.storage.schema import entry

ENTRIES = (
    entry(
        "hawkes",
        "intensity.hawkes.result.Hawkes",
        "frame catalog backgrounds excitation forms branching branching_interval notes",
    ),
    entry("hawkes-frame", "intensity.hawkes.catalog.Frame", "window types marked step place heaps seed"),
    entry(
        "hawkes-catalog",
        "intensity.hawkes.catalog.Catalog",
        "times types marks sequences names starts ends order input_rows slowest",
    ),
    entry("hawkes-background", "intensity.hawkes.background.Background", "trend cycles"),
    entry("hawkes-kernel", "intensity.hawkes.kernel.Kernel", "bank scaling weights"),
    entry("hawkes-bank", "intensity.hawkes.bank.Bank", "decays knots"),
    entry("hawkes-scaling", "intensity.hawkes.marks.Scaling", "exponents means offset centre spread lowest highest"),
)
