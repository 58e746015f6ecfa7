"""The net's peer: one pass of plain SGD in PyTorch, over the layers that aitken describes.

It runs in an environment of its own, and prints the seconds from opening the images to the saved
model, and then the test error. Importing PyTorch is not counted.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

Tensor = Any


def read_idx(path: Path) -> Tensor:
    data = bytearray(path.read_bytes())
    shape = [int.from_bytes(data[at : at + 4], "big") for at in range(4, 4 + 4 * data[3], 4)]
    return torch.frombuffer(data, dtype=torch.uint8, offset=4 + 4 * data[3]).view(shape)


def build(description: str, image: Tensor, classes: int) -> Any:
    """Tanh is left unscaled, and a map has one bias: both save PyTorch a little work."""
    net = nn.Sequential()
    for name, *words in (layer.split() for layer in description.split(",")):
        shape = net(image).shape
        named = dict(zip(words, words[1:], strict=False))

        def pair(text: str) -> tuple[int, int]:
            return int(text.split("x")[0]), int(text.split("x")[-1])

        if name == "conv":
            stride, pad = pair(named.get("stride", "1")), pair(named.get("pad", "0"))
            net.append(nn.Conv2d(shape[1], int(words[0]), pair(words[1]), stride, pad))
        elif name == "pool":
            # Before the activation, where it leaves that less to do.
            size = pair(words[0])
            net.insert(len(net) - 1, nn.MaxPool2d(size, pair(named.get("stride", words[0]))))
        elif name in ("dense", "output"):
            if len(shape) > 2:
                net.append(nn.Flatten())
            net.append(nn.Linear(shape.numel(), int(words[0]) if words else classes))
        else:
            net.append({"relu": nn.ReLU(inplace=True), "tanh": nn.Tanh()}[name])
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["images", "labels", "test_images", "test_labels", "model"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("--net", required=True)
    parser.add_argument("--loss", required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--layout", choices=["contiguous_format", "channels_last"], required=True)
    parser.add_argument("--onednn", choices=["on", "off"], required=True)
    parser.add_argument("--limit", type=int, help="learn from this many images only")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.backends.mkldnn.enabled = args.onednn == "on"
    torch.manual_seed(0)
    # The first optimiser imports a large part of PyTorch.
    torch.optim.SGD([torch.zeros(1)], lr=1)
    layout, squared = getattr(torch, args.layout), args.loss == "squared"

    start = time.perf_counter()
    images = read_idx(args.images)[: args.limit].unsqueeze(1).float()
    labels = read_idx(args.labels)[: args.limit].long()
    deviation, mean = torch.std_mean(images[:4096])
    images.sub_(mean).div_(deviation)
    classes = int(labels.max()) + 1
    net = build(args.net, images[:1], classes).to(memory_format=layout)
    targets = 2.0 * nn.functional.one_hot(labels) - 1 if squared else labels
    loss = nn.MSELoss(reduction="sum") if squared else nn.CrossEntropyLoss(label_smoothing=0.1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.005 if squared else 0.1, fused=True)
    batches = zip(images.split(args.batch_size), targets.split(args.batch_size), strict=True)
    for batch, target in batches:
        optimizer.zero_grad()
        loss(net(batch.contiguous(memory_format=layout)), target).backward()
        optimizer.step()
    torch.save(net.state_dict(), args.model)
    seconds = time.perf_counter() - start

    with torch.inference_mode():
        images = (read_idx(args.test_images)[: args.limit].unsqueeze(1) - mean) / deviation
        predicted = torch.cat([net(batch).argmax(1) for batch in images.split(100)])
    wrong = predicted != read_idx(args.test_labels)[: args.limit]
    print(seconds, 100 * float(wrong.float().mean()))


if __name__ == "__main__":
    main()
