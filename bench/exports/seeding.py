"""Gives a makers' PyTorch model seeded weights that behave like trained ones.

As its makers initialise it, a detector's activations fade to nothing and all its scores are alike,
so nearly any program would agree with it. Here each layer is fitted to real pictures instead.
The weights of a filter differ only in sign, which lets a file be compressed to about a tenth.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import torch

# Given a layer's outputs as [pictures, places, channels], each channel's new mean and deviation.
Fit = Callable[[Any], tuple[Any, Any]]

# Weak residual branches, as training leaves them, keep rounding errors from growing with depth.
BRANCH_ENDS = re.compile(r"(out_proj|o_proj|output_proj|linear2|fc2|output\.dense)\.weight$")
BRANCH_GAIN = 0.4
FIXED = re.compile(r"\bdfl\.")
# RF-DETR adds these to its queries by rank, which rounding changes. They must be nearly alike.
BY_RANK = re.compile(r"(query_feat|refpoint_embed|reference_point_embed)\.weight$")


def spread(mean: Any, deviation: Any) -> Fit:
    return lambda _: (torch.tensor(mean), torch.tensor(deviation))


def passing(boxes: int, every: int = 1) -> Fit:
    """For class scores: so many places in a picture pass 0.25, and a fifth of those pass 0.6.

    Only one class in `every` takes part, from the second on, or the only one.
    """

    def fit(outputs: Any) -> tuple[Any, Any]:
        standard = (outputs - outputs.mean((0, 1))) / _deviations(outputs)
        best = standard[..., min(1, outputs.shape[2] - 1) :: every].amax(2)
        share = boxes / best.shape[1]
        low, high = (best.quantile(1 - part, 1).mean() for part in (share, share / 5))
        deviation = (1.5 / (high - low)).clamp(max=3)
        mean = torch.full(outputs.shape[2:], -1.1 - low * deviation)
        mean[(torch.arange(len(mean)) - 1) % every != 0] -= 3 * deviation
        return mean, deviation

    return fit


# The last layers of RT-DETR and its descendants, under the names that their makers give them.
QUERY_HEADS = {
    r"(score_head|class_embed)(\.\d+)?$": passing(30, every=13),
    r"bbox_(head|embed)(\.\d+)?\.layers\.2$": spread(0.0, 0.2),
}


def _deviations(outputs: Any) -> Any:
    """Channels that hardly vary would otherwise have their rounding errors blown up."""
    each = outputs.std((0, 1))
    return each.clamp(min=0.5 * each.mean() + 1e-6)


def _by_place(tensor: Any, channel_axis: int) -> Any:
    return tensor.movedim(channel_axis, -1).reshape(len(tensor), -1, tensor.shape[channel_axis])


def _fill(model: Any) -> None:
    for name, values in model.named_parameters():
        if FIXED.search(name):
            continue
        if values.ndim > 1:
            gain = BRANCH_GAIN if BRANCH_ENDS.search(name) else 1
            signs = 2 * torch.randint_like(values, 2) - 1
            values.copy_(signs * gain / math.sqrt(values[0].numel()))
            if BY_RANK.search(name):
                values.copy_(0.2 * values[0] + 0.005 * values)
        elif values.numel() > 1:
            # Exporters drop or merge vectors of zeros and ones, which a trained model lacks.
            values.add_(0.05 * torch.randn_like(values))


def _fit_norm(norm: Any, inputs: tuple[Any, ...], shift: float) -> None:
    values = _by_place(inputs[0], 1)
    norm.running_mean.copy_(values.mean((0, 1)))
    norm.running_var.copy_(_deviations(values).square())
    norm.weight.normal_(0.7, 0.05)
    norm.bias.normal_(shift, 0.1)


def _fit_head(layer: Any, inputs: tuple[Any, ...], fit: Fit) -> None:
    outputs = layer.forward(*inputs)
    if layer.weight.ndim == 4:
        outputs = _by_place(outputs, 1)
    elif outputs.ndim == 4:
        outputs = outputs[-1]  # The last of a decoder's layers, which share this head.
    mean, deviation = fit(outputs)
    scale = deviation / _deviations(outputs)
    layer.weight.mul_(scale.reshape(-1, *[1] * (layer.weight.ndim - 1)))
    layer.bias.copy_((layer.bias - outputs.mean((0, 1))) * scale + mean)


def seed(model: Any, batch: Any, heads: Mapping[str, Fit], shift: float = 1) -> None:
    """`heads` has patterns for the names of convolutions or linear layers, and a fit for each.

    `shift` is the mean after each batch norm. A high one makes the layers nearly linear, so that
    rounding errors stay small, but in a deep network it lets the padded borders drown the rest.
    """
    unfitted = set(heads)

    def before_first_call(name: str, layer: Any) -> Any:
        def hook(_: Any, inputs: tuple[Any, ...]) -> None:
            handle.remove()
            if hasattr(layer, "running_var"):
                _fit_norm(layer, inputs, shift)
            for pattern, fit in heads.items():
                if re.search(pattern, name):
                    _fit_head(layer, inputs, fit)
                    unfitted.discard(pattern)

        handle = layer.register_forward_pre_hook(hook)
        return handle

    torch.manual_seed(0)
    with torch.no_grad():
        _fill(model.eval())
        handles = [before_first_call(name, layer) for name, layer in model.named_modules()]
        model(torch.as_tensor(batch))
    for handle in handles:
        handle.remove()
    if unfitted:
        raise ValueError(f"no layer of {type(model).__name__} that runs matches {sorted(unfitted)}")
