"""The PU methods, and their names in `pujax.fit`."""

from pujax.methods.agan import AGAN
from pujax.methods.augmentation import mirror_and_shift, vary_photos
from pujax.methods.base import Method, PriorMethod, RiskMethod, static
from pujax.methods.bounded import Bounded
from pujax.methods.distpu import DistPU
from pujax.methods.genpu import GenPU
from pujax.methods.lbe import LBE
from pujax.methods.naive import Naive, Supervised
from pujax.methods.nnpu import NNPU, NNPUSB
from pujax.methods.pan import PAN
from pujax.methods.player import Player
from pujax.methods.pmpu import PMPU
from pujax.methods.tandem import Tandem
from pujax.methods.upu import UPU
from pujax.methods.vpu import VPU

BY_NAME: dict[str, type[Method]] = {
    method.__name__.lower(): method
    for method in (PAN, AGAN, UPU, NNPU, NNPUSB, GenPU, PMPU, VPU, DistPU, LBE, Naive, Supervised, Bounded, Tandem)
}

__all__ = [
    "AGAN",
    "BY_NAME",
    "LBE",
    "NNPU",
    "NNPUSB",
    "PAN",
    "PMPU",
    "UPU",
    "VPU",
    "Bounded",
    "DistPU",
    "GenPU",
    "Method",
    "Naive",
    "Player",
    "PriorMethod",
    "RiskMethod",
    "Supervised",
    "Tandem",
    "mirror_and_shift",
    "static",
    "vary_photos",
]
