"""The training loop and the export that the networks share."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from streamface.models.runtime import open_network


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


class Standardise(nn.Module):
    """Takes away each picture's brightness and contrast."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x - x.mean((1, 2, 3), keepdim=True)
        return x / (x.square().mean((1, 2, 3), keepdim=True).sqrt() + 4)


def as_input(bgr: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(bgr[..., ::-1].astype(np.float32)).permute(0, 3, 1, 2)


def orthogonalise(update: torch.Tensor) -> torch.Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al., 2024), for a matrix no taller than it is wide."""
    x = (update / (update.norm() + 1e-7)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def fit(
    network: nn.Module,
    loss_at: Callable[[int], torch.Tensor],
    *,
    steps: int,
    rate: float,
    checkpoint: Path,
    describe: Callable[[], str],
) -> None:
    """Muon on the inner convolutions and AdamW on the rest, resuming from `checkpoint` where it exists."""
    inner = [p for p in network.parameters() if p.ndim == 4 and p.shape[1] > 3]
    adam = torch.optim.AdamW(
        [p for p in network.parameters() if all(p is not q for q in inner)], betas=(0.9, 0.98), weight_decay=0.02
    )
    momenta, first = [torch.zeros_like(p) for p in inner], 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["network"])
        adam.load_state_dict(saved["adam"])
        momenta, first = saved["momenta"], saved["step"]
    losses, started = [], time.perf_counter()
    for step in range(first, steps):
        share = min((step + 1) / 60, 1.0, (steps - step) / (0.7 * steps) + 0.01)
        adam.param_groups[0]["lr"] = 0.002 * share
        network.zero_grad()
        loss = loss_at(step)
        loss.backward()
        adam.step()
        with torch.no_grad():
            for weight, momentum in zip(inner, momenta, strict=True):
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).permute(0, 2, 3, 1)
                update = orthogonalise(ahead.reshape(len(weight), -1)).view(ahead.shape).permute(0, 3, 1, 2)
                weight.mul_(1 - rate * share * 0.05).sub_(update, alpha=rate * share)
        losses.append(loss.item())
        if (step + 1) % 250 == 0 or step + 1 in (20, steps):
            pace = (time.perf_counter() - started) / len(losses)
            with torch.no_grad():
                network.eval()
                print(f"step {step + 1}  loss {np.mean(losses):.4f}  {pace:.3f} s a step  {describe()}", flush=True)
                network.train()
            state = {"network": network.state_dict(), "adam": adam.state_dict(), "momenta": momenta, "step": step + 1}
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").rename(checkpoint)
            losses, started = [], time.perf_counter()


def export(network: nn.Module, side: int, path: Path) -> None:
    """An ONNX file for batches of RGB 0..255 pictures, with its large weights stored as 16-bit floats."""
    torch.onnx.export(
        network.eval().to(memory_format=torch.contiguous_format), (torch.zeros(1, 3, side, side),), path,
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


def _values_in(path: Path, names: list[str]) -> dict[str, torch.Tensor]:
    """Tensors of a graph as floats, whether it stores them as those, as halves or as bytes."""

    def show_them(model: onnx.ModelProto) -> None:
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    session = open_network(path, rewrites=[show_them])
    blank = np.zeros((1, *session.get_inputs()[0].shape[1:]), np.float32)
    return dict(zip(names, map(torch.tensor, session.run(names, {"data": blank})), strict=True))


def start_from(network: nn.Module, path: Path, pictures: torch.Tensor) -> None:
    """Gives a network the weights of its own export, rounded or not, so that training can go on without a checkpoint.

    The export folded each normalisation into its convolution. A batch of typical `pictures` unfolds them again.
    """
    layers = [node.input[1:] for node in onnx.load(path).graph.node if node.op_type in ("Conv", "Gemm")]
    stored = _values_in(path, [*itertools.chain(*layers), *dict(network.named_parameters(recurse=False))])
    folded = iter([stored[name] for name in names] for names in layers)
    owed: list[torch.Tensor] = []

    def load(module: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(module, nn.BatchNorm2d):
            (gain, bias), (variance, mean) = owed, torch.var_mean(inputs[0], (0, 2, 3))
            module.running_mean.copy_(mean)
            module.running_var.copy_(variance)
            module.weight.copy_(gain * (variance + module.eps).sqrt())
            module.bias.copy_(gain * mean + bias)
        elif isinstance(module, nn.Conv2d | nn.Linear):
            weight, bias = next(folded)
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
    network.train()
