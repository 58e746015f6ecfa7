"""The net's peer: one pass in PyTorch, over the layers that aitken describes.

Under Muon it takes aitken's step, and averages the weights as aitken does. Otherwise it takes a
step of plain SGD, which is less work than PSA's. A short trial chooses its fastest settings.

It runs in an environment of its own, and prints a JSON object. The seconds run from opening the
images to the saved model. Importing PyTorch, the trial and compiling are not counted.
"""

import argparse
import json
import sys
import time
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

Tensor = Any

# The images that the whitening and the saved statistics come from, and those of a trial.
SAMPLE, WARM_UP, TRIAL = 512, 128, 1280


@dataclass(frozen=True)
class Tuning:
    layout: str
    has_onednn: bool
    is_compiled: bool = False

    def __str__(self) -> str:
        onednn = "on" if self.has_onednn else "off"
        return f"{self.layout}, oneDNN {onednn}, {'compiled' if self.is_compiled else 'eager'}"


def pair(text: str) -> tuple[int, int]:
    return int(text.split("x")[0]), int(text.split("x")[-1])


def build(description: str, images: Tensor, classes: int) -> Any:
    """Tanh is left unscaled, a map has one bias, and a batch is normalised as a whole.

    Each of these saves PyTorch a little work.
    """
    net = nn.Sequential()
    normalises = "norm" in description
    for name, *words in (layer.split() for layer in description.split(",")):
        shape = net(images).shape
        named = dict(zip(words, words[1:], strict=False))
        if name in ("conv", "whiten"):
            window = pair(words[1]), pair(named.get("stride", "1")), pair(named.get("pad", "0"))
            net.append(nn.Conv2d(shape[1], int(words[0]), *window, bias=not normalises))
            net[-1].requires_grad_(name == "conv")
        elif name == "pool":
            # A pool goes before a monotonic activation, where it leaves that less to do.
            place = len(net) - isinstance(net[-1], nn.ReLU | nn.Tanh)
            net.insert(place, nn.MaxPool2d(pair(words[0]), pair(named.get("stride", words[0]))))
        elif name == "norm":
            net.append(nn.BatchNorm2d(shape[1]))
            net[-1].weight.requires_grad_(False)
        elif name in ("dense", "output"):
            if len(shape) > 2:
                net.append(nn.Flatten())
            net.append(nn.Linear(shape[1:].numel(), int(words[0]) if words else classes))
        else:
            net.append({"relu": nn.ReLU(inplace=True), "gelu": nn.GELU(), "tanh": nn.Tanh()}[name])
    return net


def whiten(layer: Any, images: Tensor) -> None:
    """The filters become the patches' main components, scaled to a variance of 1, in both signs."""
    patches = nn.functional.unfold(images, layer.kernel_size, stride=4).transpose(0, 1).flatten(1)
    values, vectors = torch.linalg.eigh(patches @ patches.T / patches.shape[1])
    filters = (vectors / (values + 5e-4).sqrt()).T[-layer.out_channels // 2 :]
    layer.weight.copy_(torch.cat([filters, -filters]).view(layer.weight.shape))


def orthogonal(x: Tensor) -> Tensor:
    """Three Newton-Schulz steps on a wide matrix."""
    x = x / (x.norm() + 1e-10)
    for _ in range(3):
        gram = x @ x.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.addmm(x, factor, x, beta=3.4445)
    return x


class Muon:
    """Muon for the filters and Adam for the rest, with an average of all the weights."""

    def __init__(self, net: Any, images: Tensor, settings: dict[str, Any]) -> None:
        first, *convolutions = (layer for layer in net if isinstance(layer, nn.Conv2d))
        whiten(first, images)
        self.filters = [layer.weight for layer in convolutions]
        for weight in self.filters:
            nn.init.dirac_(weight[: weight.shape[1]])
        self.momenta = [torch.zeros_like(weight) for weight in self.filters]
        self.rate, self.power, self.steps = settings["eta0"], settings["average_power"], 0
        biases = [layer.bias for layer in net if isinstance(layer, nn.BatchNorm2d)]
        groups = [
            {"params": biases, "lr": 0.3 * self.rate},
            {"params": net[-1].parameters(), "lr": 4 * self.rate / net[-1].in_features},
        ]
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        self.weights = [weight for weight in net.parameters() if weight.requires_grad]
        self.averages = [weight.clone() for weight in self.weights]

    def step(self) -> None:
        for weight, momentum in zip(self.filters, self.momenta, strict=True):
            torch.add(weight.grad, momentum, alpha=0.6, out=momentum)
            direction = orthogonal(weight.grad.add_(momentum, alpha=0.6).flatten(1))
            weight.mul_(len(weight) ** 0.5 / weight.norm())
            weight.sub_(direction.view(weight.shape), alpha=self.rate)
        self.adam.step()
        self.steps += 1
        share = (self.power + 1) / (self.steps + self.power)
        torch._foreach_lerp_(self.averages, self.weights, share)

    def finish(self, net: Any, images: Tensor) -> None:
        """Gives the net its averaged weights, and the statistics that those have on the images."""
        torch._foreach_copy_(self.weights, self.averages)
        torch.optim.swa_utils.update_bn(images.split(64), net)


def train(images: Tensor, labels: Tensor, settings: dict[str, Any], tuning: Tuning) -> Any:
    torch.manual_seed(0)
    torch.backends.mkldnn.enabled = tuning.has_onednn
    layout, classes = getattr(torch, tuning.layout), int(labels.max()) + 1
    size, is_squared = settings["batch_size"], settings["loss"] == "squared"
    with torch.no_grad():
        net = build(settings["net"], images[:2], classes).to(memory_format=layout)
        muon = Muon(net, images[:SAMPLE], settings) if settings["optimizer"] == "muon" else None
    optimizer = muon or torch.optim.SGD(net.parameters(), lr=settings["eta0"], fused=True)
    targets = 2.0 * nn.functional.one_hot(labels) - 1 if is_squared else labels
    loss = nn.MSELoss(reduction="sum") if is_squared else nn.CrossEntropyLoss(label_smoothing=0.1)

    def eager(batch: Tensor, target: Tensor) -> Tensor:
        return loss(net(batch), target)

    forward = torch.compile(eager, dynamic=False) if tuning.is_compiled else eager
    weights = list(net.parameters())
    for batch, target in zip(images.split(size), targets.split(size), strict=True):
        for weight in weights:
            weight.grad = None
        # A short last batch would be compiled again.
        run = forward if len(batch) == size else eager
        run(batch.contiguous(memory_format=layout), target).backward()
        with torch.no_grad():
            optimizer.step()
    if muon:
        with torch.no_grad():
            muon.finish(net, images[-SAMPLE:])
    return net.eval()


def fastest(images: Tensor, labels: Tensor, settings: dict[str, Any]) -> Tuning:
    def run(count: int, tuning: Tuning) -> float:
        start = time.perf_counter()
        train(images[:count], labels[:count], settings, tuning)
        return time.perf_counter() - start

    def seconds(tuning: Tuning) -> float:
        """The first run warms up and compiles. The second measures what any run takes to start."""
        _, short, long = (run(count, tuning) for count in [WARM_UP, WARM_UP, TRIAL])
        print(f"{tuning}: {long - short:.2f} s", file=sys.stderr)
        return long - short

    choices = product(["channels_last", "contiguous_format"], [True, False])
    times = {tuning: seconds(tuning) for tuning in (Tuning(*choice) for choice in choices)}
    compiled = replace(min(times, key=times.__getitem__), is_compiled=True)
    try:
        times[compiled] = seconds(compiled)
    except RuntimeError as error:
        print(f"torch.compile does not run here: {error}", file=sys.stderr)
    return min(times, key=times.__getitem__)


def read(images: Path, labels: Path) -> tuple[Tensor, Tensor]:
    """The files are `.npy` arrays, and the images have their channels last."""
    pixels = torch.from_numpy(np.load(images)).permute(0, 3, 1, 2).float()
    return pixels, torch.from_numpy(np.load(labels)).long()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["images", "labels", "test_images", "test_labels", "model"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("--settings", type=json.loads, required=True, help="from aitken inspect")
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    images, labels = read(args.images, args.labels)
    deviation, mean = torch.std_mean(images[:4096])
    tuning = fastest((images[:TRIAL] - mean) / deviation, labels, args.settings)

    start = time.perf_counter()
    images, labels = read(args.images, args.labels)
    net = train(images.sub_(mean).div_(deviation), labels, args.settings, tuning)
    torch.save(net.state_dict(), args.model)
    seconds = time.perf_counter() - start

    images, labels = read(args.test_images, args.test_labels)
    with torch.inference_mode():
        batches = ((images - mean) / deviation).split(100)
        predicted = torch.cat([net(batch).argmax(1) for batch in batches])
    accuracy = float((predicted == labels).float().mean())
    print(json.dumps({"seconds": seconds, "accuracy": accuracy, "tuning": str(tuning)}))


if __name__ == "__main__":
    main()
