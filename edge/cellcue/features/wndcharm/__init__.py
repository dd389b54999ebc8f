"""WND-CHARM's small feature set: eleven families of statistics on an image and its transforms.

Names, sizes and values are those of CharmFeatures. All arithmetic is float64, because float32
moves values across histogram edges.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from cellcue.features.group import IMAGE_64, Group, Precursor, numbered
from cellcue.features.wndcharm import (
    chebyshev_fourier,
    comb,
    edges,
    gabor,
    haralick,
    histograms,
    objects,
    radon,
    tamura,
    transforms,
    zernike,
)

# WND-CHARM's definitions hold between these sizes; the side also bounds the transforms' matrices.
MIN_SIDE_PX = 32
MAX_SIDE_PX = 512
MAX_AREA_PX = 90_000

_IMAGE = Precursor("image with range", (IMAGE_64,), transforms.with_ranges)


def _argument(subject: Precursor) -> str:
    """CharmFeatures nests names, with nothing for the image: `(Wavelet (Fourier ()))`."""
    return "()" if subject is _IMAGE else f"({subject.name})"


def _transform(name: str, compute: Callable[..., transforms.Images], of: Precursor) -> Precursor:
    return Precursor(f"{name} {_argument(of)}", (of,), compute)


_FOURIER = _transform("Fourier", transforms.fourier, _IMAGE)
_CHEBYSHEV = _transform("Chebyshev", transforms.chebyshev, _IMAGE)
_WAVELET = _transform("Wavelet", transforms.wavelet, _IMAGE)
_CHEBYSHEV_OF_FOURIER = _transform("Chebyshev", transforms.chebyshev, _FOURIER)
_WAVELET_OF_FOURIER = _transform("Wavelet", transforms.wavelet, _FOURIER)

_SUBJECTS = {
    _IMAGE: "the image",
    _CHEBYSHEV: "the Chebyshev transform",
    _CHEBYSHEV_OF_FOURIER: "the spectrum's Chebyshev transform",
    _FOURIER: "the spectrum",
    _WAVELET: "the wavelet transform",
    _WAVELET_OF_FOURIER: "the spectrum's wavelet transform",
}
_ALL = tuple(_SUBJECTS)


def _family(
    name: str,
    size: int,
    statistics: Callable[..., np.ndarray],
    sees: str,
    subjects: Iterable[Precursor] = (_IMAGE,),
    reads: Precursor | None = None,
) -> Iterator[Group]:
    """One group for each of `subjects`; `reads` is its input where that is a further transform."""
    for subject in subjects:
        yield Group(
            f"{name} {_argument(subject)}",
            (reads or subject,),
            numbered(size),
            lambda images: statistics(*images),
            f"{sees} of {_SUBJECTS[subject]}",
            min_side_px=MIN_SIDE_PX,
            max_side_px=MAX_SIDE_PX,
            max_area_px=MAX_AREA_PX,
        )


_chebyshev_family = partial(
    _family,
    "Chebyshev Coefficients",
    histograms.CHEBYSHEV_SIZE,
    histograms.chebyshev_coefficients,
    "Smooth trends along x and y",
)


def _tamura_family(subjects: Iterable[Precursor], exact_ties: bool) -> Iterator[Group]:
    statistics = partial(tamura.tamura_textures, exact_ties=exact_ties)
    sees = "Coarseness, contrast and directionality"
    return _family("Tamura Textures", tamura.SIZE, statistics, sees, subjects)


GROUPS = (
    *_family(
        "Chebyshev-Fourier Coefficients",
        chebyshev_fourier.SIZE,
        chebyshev_fourier.chebyshev_fourier_coefficients,
        "Radial and angular waves",
        (_IMAGE, _FOURIER),
    ),
    *_chebyshev_family((_IMAGE,), reads=_CHEBYSHEV),
    *_chebyshev_family((_FOURIER,), reads=_CHEBYSHEV_OF_FOURIER),
    *_family("Comb Moments", comb.SIZE, comb.comb_moments, "Moments along stripes", _ALL),
    *_family("Edge Features", edges.SIZE, edges.edge_features, "Gradient strength and direction"),
    *_family("Otsu Object Features", objects.SIZE, objects.object_features, "Bright blobs"),
    *_family(
        "Inverse-Otsu Object Features", objects.SIZE, objects.inverse_object_features, "Dark blobs"
    ),
    *_family("Gabor Textures", gabor.SIZE, gabor.gabor_textures, "Horizontal ripples"),
    *_family(
        "Haralick Textures",
        haralick.SIZE,
        haralick.haralick_textures,
        "Co-occurrence of neighbouring values",
        _ALL,
    ),
    *_family(
        "Multiscale Histograms",
        histograms.MULTISCALE_SIZE,
        histograms.multiscale_histograms,
        "Distribution of the values",
        _ALL,
    ),
    *_family(
        "Radon Coefficients",
        radon.SIZE,
        radon.radon_coefficients,
        "Projections at four angles",
        (_IMAGE, _CHEBYSHEV, _CHEBYSHEV_OF_FOURIER, _FOURIER),
    ),
    *_tamura_family(_ALL[:1], exact_ties=True),
    *_tamura_family(_ALL[1:], exact_ties=False),
    *_family(
        "Zernike Coefficients",
        zernike.SIZE,
        zernike.zernike_coefficients,
        "Mass about the centre",
        (_IMAGE, _FOURIER),
    ),
)

PAPER_GROUPS = (
    "Edge Features ()",
    "Otsu Object Features ()",
    "Multiscale Histograms ()",
    "Multiscale Histograms (Chebyshev ())",
    "Multiscale Histograms (Wavelet ())",
    "Tamura Textures ()",
    "Tamura Textures (Fourier ())",
    "Tamura Textures (Wavelet ())",
    "Tamura Textures (Chebyshev ())",
    "Tamura Textures (Chebyshev (Fourier ()))",
    "Zernike Coefficients (Fourier ())",
    "Haralick Textures (Fourier ())",
)
