"""Changes of stain, light and optics to crops (N, 3, side, side) that run from 0 to 1."""

import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from training.chance import normal, smooth_noise, sometimes, uniform

STAINS = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
UNMIX = torch.linalg.inv(STAINS)
STAIN_SPREADS = torch.tensor([[0.2], [0.4], [0.3]])
# Immunostains turn nuclei brown, and leave little eosin.
IMMUNOSTAINS = torch.stack([STAINS[2], 0.3 * STAINS[1], STAINS[2]])
TO_YCC = torch.tensor([[0.299, -0.169, 0.5], [0.587, -0.331, -0.419], [0.114, 0.5, -0.081]])
FROM_YCC = torch.linalg.inv(TO_YCC)
COARSENESSES = (1, 1.5, 2.2)
COSINES = torch.tensor(dct(torch.eye(8).cpu().numpy(), norm="ortho"))


def disguise(rgb: Tensor) -> Tensor:
    """The crops as other laboratories might have stained and taken them, from 0 to 255."""
    return (255 * refocus(relight(restain(rgb)))).clamp(0, 255).round()


def mix(colours: Tensor, rows: Tensor) -> Tensor:
    """Each channel's amount of its own row of a matrix, (3, 3) or (N, 1, 3, 3)."""
    return sum(colours[:, n, None] * rows[..., n, :].reshape(-1, 3, 1, 1) for n in range(3))


def restain(rgb: Tensor) -> Tensor:
    count, side = len(rgb), rgb.shape[-1]
    strength = uniform(count, 0.2, 1.2)
    vectors = STAINS + sometimes(0.04, uniform(count, 0.4, 1), 0) * (IMMUNOSTAINS - STAINS)
    vectors = vectors + strength * 0.06 * torch.randn(count, 1, 3, 3)
    amounts = STAIN_SPREADS * torch.randn(count, 1, 3, 1) + normal(count, 0.2)
    density = -torch.log((255 * rgb + 4) / 259)
    density = mix(mix(density, UNMIX), vectors * torch.exp(strength * amounts))
    fold = torch.minimum((2 * smooth_noise(count, side, 3)).relu(), uniform(count, 0.3, 1))
    return torch.exp(-density * (1 + sometimes(0.08, fold, 0)))


def relight(rgb: Tensor) -> Tensor:
    count = len(rgb)
    rgb = rgb * sometimes(0.3, uniform(count, 0.75, 1.05) + normal(count, 0.04, 3), 1)
    rgb = rgb ** sometimes(0.3, normal(count, 0.2).exp(), 1)
    rgb = rgb.lerp(uniform(count, 0.6, 1), sometimes(0.25, uniform(count, 0, 0.4), 0))
    saturation = sometimes(0.4, sometimes(0.9, uniform(count, 0.5, 1.4), 0), 1)
    return rgb.mean(1, keepdim=True).lerp(rgb, saturation)


def refocus(rgb: Tensor) -> Tensor:
    count = len(rgb)
    blurred = blur(rgb, uniform(count, 0.3, 1.3))
    # A negative share of the blurred image sharpens.
    rgb = rgb.lerp(blurred, sometimes(0.35, sometimes(0.3, -uniform(count, 0.3, 1.2), 1), 0))
    rgb = rgb + sometimes(0.2, uniform(count, 0, 0.03), 0) * torch.randn_like(rgb)
    return sometimes(0.15, compress(rgb.clamp(0, 1), uniform(count, 0.1, 1)), rgb)


def partly_poor(rgb: Tensor, each: int) -> Tensor:
    """The crops, with the last ones filmed cheaply: `each` of them at every coarseness."""
    good, *others = rgb.split([len(rgb) - 3 * each, each, each, each])
    return torch.cat([good, *map(film_cheaply, others, COARSENESSES, strict=True)])


def film_cheaply(rgb: Tensor, coarseness: float) -> Tensor:
    """Crops from 0 to 255 as a microscope's video camera gives them, enlarged back to their size.

    It overexposes, draws halos round edges, and smears and speckles the colour.
    """
    count, side = len(rgb), rgb.shape[-1]
    few = 8 * round(side / coarseness / 8)
    small = functional.interpolate(rgb / 255, few, mode="bilinear", antialias=True)
    light, colour = mix(small, TO_YCC).split([1, 2], 1)
    light = light + uniform(count, 0, 0.02) * torch.randn_like(light)
    light = light + uniform(count, 0, 2.5) * (light - blur(light, uniform(count, 0.7, 1.5)))
    colour = colour + uniform(count, 0, 0.06) * torch.randn_like(colour)
    colour = blur(colour, uniform(count, 0.5, 2)) * uniform(count, 0.5, 1.1)
    small = (mix(torch.cat([light, colour], 1), FROM_YCC) * uniform(count, 1, 1.2)).clamp(0, 1)
    return (255 * functional.interpolate(small, side, mode="bicubic")).clamp(0, 255)


def blur(rgb: Tensor, sigma: Tensor) -> Tensor:
    taps = (-0.5 * (torch.arange(-3, 4) / sigma) ** 2).softmax(-1)
    crops = functional.pad(rgb, (3, 3, 3, 3), mode="reflect").transpose(0, 1)
    for kernel in (taps, taps.mT):
        crops = functional.conv2d(crops, kernel, groups=len(rgb))
    return crops.transpose(0, 1)


def compress(rgb: Tensor, harshness: Tensor) -> Tensor:
    """JPEG's loss: the finer a block's frequencies, the more coarsely they are rounded."""
    blocks = mix(rgb, TO_YCC).unfold(2, 8, 8).unfold(3, 8, 8)
    steps = harshness[..., None, None] * (10 + 7 * (torch.arange(8) + torch.arange(8)[:, None]))
    spectra = (COSINES.T @ blocks @ COSINES * 255 / steps).round() * steps / 255
    return mix((COSINES @ spectra @ COSINES.T).transpose(3, 4).reshape(rgb.shape), FROM_YCC)


def cover_with_blank(rgb: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Replace part or all of a few crops by glass, a black border or ink, which have no nuclei."""
    count, side = len(rgb), rgb.shape[-1]
    covered = smooth_noise(count, side, 2) > sometimes(0.04, normal(count, 0.7) - 0.3, torch.inf)
    glass = uniform(count, 0.84, 1) + normal(count, 0.016, 3)
    colour = sometimes(0.6, glass, sometimes(0.6, uniform(count, 0, 0.63, 3), 0))
    blank = colour + uniform(count, 0, 0.016) * smooth_noise(count, side, 12)
    return torch.where(covered, blank.clamp(0, 1), rgb), labels * ~covered
