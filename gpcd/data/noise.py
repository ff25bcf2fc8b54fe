"""Candidate labels made from true ones.

A generator maps true classes `y` `[G]` to votes per class `[G, D]`. It may ask for any of
`num_classes`, a random `generator`, the data set's own candidates (`given`), and `clean_model`,
which trains a network on true labels and returns its probabilities `[G, D]`.
"""

from collections.abc import Callable, Sequence
from typing import Annotated

import torch
import torch.nn.functional as F
from annotated_types import MinLen
from torch import Generator, Tensor

from gpcd.errors import UserError
from gpcd.settings import Natural, Positive, Share

SUPPLIED = ("y", "num_classes", "generator", "given", "clean_model")


def none(y: Tensor, num_classes: int) -> Tensor:
    """The true label alone.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
    """
    return F.one_hot(y, num_classes).float()


def random(y: Tensor, num_classes: int, generator: Generator) -> Tensor:
    """The true label and one false one, drawn uniformly: K = 2, as in the paper's Theorem 6.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
    """
    if num_classes < 3:
        raise UserError(
            "With two classes, noise=random makes every candidate set full, and nothing can be "
            "learned. Use noise=annotators or noise=flip."
        )
    return none(y, num_classes) + none(_false_label(y, num_classes, generator), num_classes)


def flip(y: Tensor, num_classes: int, generator: Generator, q: Share = 0.3) -> Tensor:
    """The true label, and each false one with probability q.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
        q: The probability that a false class joins the set.
    """
    return _join(y, torch.full((len(y), num_classes), q), generator)


def competitive(
    y: Tensor,
    num_classes: int,
    generator: Generator,
    rho: Share = 0.9,
    nearest: Sequence[Sequence[Natural]] | None = None,
) -> Tensor:
    """Appendix B.2: each nearest class joins with probability ρ, and each other with 1 - ρ.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
        rho: ρ.
        nearest: For each class, its nearest classes, such as the grades on both sides of it.
    """
    if nearest is None or len(nearest) != num_classes:
        raise UserError(
            f"noise=competitive needs the nearest classes of each of the {num_classes} classes, "
            "counted from 0. Set them like this: 'noise.nearest=[[1],[0,2],[1]]'."
        )
    chance = torch.full((num_classes, num_classes), 1 - rho)
    for own, others in enumerate(nearest):
        if not others or own in others or max(others) >= num_classes:
            raise UserError(
                f"noise.nearest gives {list(others)} for class {own}. It must list other classes, "
                f"from 0 to {num_classes - 1}."
            )
        chance[own, list(others)] = rho
    return _join(y, chance[y], generator)


def annotators(
    y: Tensor,
    num_classes: int,
    generator: Generator,
    accuracies: Annotated[Sequence[Share], MinLen(1)] = (1.0, 0.7, 0.5),
) -> Tensor:
    """One vote from each simulated annotator. A wrong vote is uniform over the false classes.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
        accuracies: Each annotator's probability of voting for the true class.
    """
    votes = torch.zeros(len(y), num_classes)
    for accuracy in accuracies:
        right = torch.rand(len(y), generator=generator) < accuracy
        votes += none(torch.where(right, y, _false_label(y, num_classes, generator)), num_classes)
    return votes


def wrong(y: Tensor, num_classes: int, generator: Generator, rate: Share = 0.3) -> Tensor:
    """One label each, which with probability `rate` is a false one, drawn uniformly.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
        rate: The probability that the label is false.
    """
    return annotators(y, num_classes, generator, [1 - rate])


def instance(
    y: Tensor, generator: Generator, clean_model: Callable[[], Tensor], rate: Positive = 0.4
) -> Tensor:
    """VALEN's noise: false class c joins with probability `min(1, rate D p_c / Σ_{k≠y} p_k)`.

    Args:
        y: The true classes, `[G]`.
        generator: The source of the random draws.
        clean_model: Returns the probabilities p `[G, D]` of a network that learned the true labels.
        rate: The expected share of the classes that join a set.
    """
    false = clean_model().clamp_min(1e-30).scatter(1, y[:, None], 0)
    return _join(y, rate * false.size(1) * false / false.sum(1, keepdim=True), generator)


def auto(y: Tensor, num_classes: int, generator: Generator, given: Tensor | None) -> Tensor:
    """The data set's own candidates; else `random`, or `annotators` for two classes.

    Args:
        y: The true classes, `[G]`.
        num_classes: D.
        generator: The source of the random draws.
        given: The data set's own candidates `[G, D]`, if it has any.
    """
    if given is not None:
        return given
    return (random if num_classes > 2 else annotators)(y, num_classes, generator)


def _false_label(y: Tensor, num_classes: int, generator: Generator) -> Tensor:
    return (y + torch.randint(1, num_classes, y.shape, generator=generator)) % num_classes


def _join(y: Tensor, chance: Tensor, generator: Generator) -> Tensor:
    joined = torch.rand(chance.shape, generator=generator) < chance
    return joined.float().scatter(1, y[:, None], 1)
