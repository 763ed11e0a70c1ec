"""The training loop and the export that the networks share."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from streamface.models.runtime import open_network
from training.pictures import DEVICE, QUICK_FLOAT

REPORT_STEPS = 500


def layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(layer(width, width), *layer(width, width)[:2])
        nn.init.constant_(self.body[-1].weight, 0.3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.body(x)


def standardised(pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each picture without its brightness and contrast, and that contrast."""
    centred = pictures - pictures.mean((1, 2, 3), keepdim=True)
    contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 4
    return centred / contrast, contrast


class Standardise(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return standardised(x)[0]


class Outliers:
    """A cost for inner numbers so far beyond a layer's usual ones that a byte could not hold both."""

    WEIGHT, USUAL_DEVIATIONS, PICTURES = 0.3, 6, 64

    def __init__(self, network: nn.Module) -> None:
        self._costs: list[torch.Tensor] = []
        for each in network.modules():
            if isinstance(each, nn.BatchNorm2d | Residual):
                each.register_forward_hook(self._measure)

    def _measure(self, layer: nn.Module, _: object, output: torch.Tensor) -> None:
        if layer.training:
            some = output[: self.PICTURES].float()
            usual = some.detach().square().mean().sqrt()
            self._costs.append(nn.functional.softshrink(some / usual, self.USUAL_DEVIATIONS).square().mean())

    def take(self) -> torch.Tensor:
        """The cost of the last pass through the network."""
        cost = self.WEIGHT * torch.stack(self._costs).sum()
        self._costs.clear()
        return cost


def orthogonalise(updates: torch.Tensor) -> torch.Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al., 2024), for a stack of matrices no taller than they are wide."""
    x = (updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(QUICK_FLOAT)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def fit(
    network: nn.Module,
    loss_at: Callable[[int], torch.Tensor],
    *,
    steps: int,
    rate: float,
    checkpoint: Path,
    describe: Callable[[], str],
    deadline: float = math.inf,
) -> None:
    """Muon on the inner convolutions and AdamW on the rest, resuming from `checkpoint` where it exists.

    Where the steps would outlast `deadline`, a `time.monotonic()`, the learning rate falls by the clock instead.
    """
    torch.backends.cudnn.benchmark = True
    inner, rest = defaultdict(list), []
    for each in network.parameters():
        (inner[each.shape] if each.ndim == 4 and min(each.shape[:2]) > 3 else rest).append(each)
    adam = torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.02)
    momenta, first = [torch.zeros(len(alike), *shape, device=DEVICE) for shape, alike in inner.items()], 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE)
        network.load_state_dict(saved["network"])
        adam.load_state_dict(saved["adam"])
        momenta, first = saved["momenta"], saved["step"]
    losses, begun = [], time.monotonic()
    reported = begun
    for step in range(first, steps):
        left = min(1 - step / steps, 1 - (time.monotonic() - begun) / max(deadline - begun, 1))
        share, is_last = min((step + 1) / 60, 1.0, max(left, 0) / 0.7 + 0.01), left <= 0 or step + 1 == steps
        adam.param_groups[0]["lr"] = rate / 6 * share
        network.train().zero_grad()
        loss = loss_at(step)
        loss.backward()
        adam.step()
        with torch.no_grad():
            for alike, momentum in zip(inner.values(), momenta, strict=True):
                slopes = torch.stack([weight.grad for weight in alike])
                ahead = slopes.lerp(momentum.lerp_(slopes, 0.07), 0.93)
                for weight, update in zip(alike, orthogonalise(ahead.flatten(2)).view(ahead.shape), strict=True):
                    weight.mul_(1 - rate * share * 0.05).sub_(update, alpha=rate * share)
        losses.append(loss.detach())
        if (step + 1) % REPORT_STEPS == 0 or step + 1 == first + 20 or is_last:
            mean_loss, pace = torch.stack(losses).mean().item(), (time.monotonic() - reported) / len(losses)
            with torch.no_grad():
                network.eval()
                print(f"step {step + 1}  loss {mean_loss:.4f}  {pace:.3f} s a step  {describe()}", flush=True)
            state = {"network": network.state_dict(), "adam": adam.state_dict(), "momenta": momenta, "step": step + 1}
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").rename(checkpoint)
            losses, reported = [], time.monotonic()
        if is_last:
            break


def export(network: nn.Module, side: int, path: Path) -> None:
    """An ONNX file for batches of RGB 0..255 pictures, with its large weights stored as 16-bit floats."""
    torch.onnx.export(
        copy.deepcopy(network).eval().to("cpu", memory_format=torch.contiguous_format),
        (torch.zeros(1, 3, side, side),), path,
        input_names=["data"], output_names=["output"], dynamic_axes={"data": {0: "faces"}, "output": {0: "faces"}},
        opset_version=17, dynamo=False,
    )  # fmt: skip
    model = onnx.load(path)
    for weights in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(weights), weights.name
        if values.size > 1000:
            weights.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def layer_names(path: Path) -> list[str]:
    """What a graph calls each layer's weight and then its bias, in the order in which they are used."""
    return [name for node in onnx.load(path).graph.node if node.op_type in ("Conv", "Gemm") for name in node.input[1:]]


def values_in(path: Path, names: list[str]) -> dict[str, torch.Tensor]:
    """Tensors of a graph as floats, whether it stores them as those, as halves or as bytes."""

    def show_them(model: onnx.ModelProto) -> None:
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    session = open_network(path, rewrites=[show_them])
    blank = np.zeros((1, *session.get_inputs()[0].shape[1:]), np.float32)
    values = session.run(names, {"data": blank})
    return {name: torch.tensor(each, device=DEVICE) for name, each in zip(names, values, strict=True)}


def start_from(network: nn.Module, path: Path, pictures: torch.Tensor) -> None:
    """Gives a network the weights of its own export, rounded or not, so that training can go on without a checkpoint.

    The export folded each normalisation into its convolution. A batch of typical `pictures` unfolds them again.
    """
    names = layer_names(path)
    stored = values_in(path, [*names, *dict(network.named_parameters(recurse=False))])
    folded = (stored[name] for name in names)
    owed: list[torch.Tensor] = []

    def load(module: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(module, nn.BatchNorm2d):
            (gain, bias), (variance, mean) = owed, torch.var_mean(inputs[0], (0, 2, 3))
            module.running_mean.copy_(mean)
            module.running_var.copy_(variance)
            module.weight.copy_(gain * (variance + module.eps).sqrt())
            module.bias.copy_(gain * mean + bias)
        elif isinstance(module, nn.Conv2d | nn.Linear):
            weight, bias = next(folded), next(folded)
            if module.bias is None:  # Muon's steps suit filters of unit length
                owed[:] = weight.flatten(1).norm(dim=1) + 1e-9, bias
                module.weight.copy_(weight / owed[0][:, None, None, None])
            else:
                module.weight.copy_(weight)
                module.bias.copy_(bias)

    hooks = [module.register_forward_pre_hook(load) for module in network.modules()]
    with torch.no_grad():
        for name, values in network.named_parameters(recurse=False):
            values.copy_(stored[name])
        network.eval()(pictures)
    for hook in hooks:
        hook.remove()
