"""Trains a small network on the first GPU, and prints what it measured as one line of JSON.

It knows nothing of the limiter. The kit runs it with and without, and compares the two.
"""

import argparse
import json
import sys
import time
from typing import Any, Callable, Dict

NO_PYTORCH = 77  # an exit status

try:
    import torch
except ModuleNotFoundError as missing:
    if missing.name != "torch":
        raise
    print(f"{sys.executable} has no PyTorch", file=sys.stderr)
    sys.exit(NO_PYTORCH)

# Large enough that the GPU sets the pace, and not Python.
WIDTH, BATCH, LAYERS = 2048, 4096, 4
FIXED_STEPS = 10
BLOCK_BYTES = 64 << 20

Step = Callable[[], Any]  # gives the loss, as a tensor


def eager_step(device: str) -> Step:
    torch.manual_seed(0)
    layers = [layer for _ in range(LAYERS)
              for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh())]
    model = torch.nn.Sequential(*layers).to(device)
    inputs = torch.randn(BATCH, WIDTH, device=device)
    targets = torch.full_like(inputs, 0.5)
    optimizer = torch.optim.SGD(model.parameters(), lr=3)

    def step() -> Any:
        optimizer.zero_grad(set_to_none=True)
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def as_graph(step: Step) -> Step:
    # PyTorch asks for a warm-up on a side stream before a capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> Any:
        graph.replay()
        return loss

    return replay


def steps_per_second(step: Step, seconds: float) -> float:
    began, count = time.monotonic(), 0
    while time.monotonic() - began < seconds:
        step().item()
        count += 1
    return count / (time.monotonic() - began)


def fill_memory(most_bytes: int) -> Dict[str, Any]:
    """Allocates until that is refused, or PyTorch holds so much."""
    blocks = []
    try:
        while torch.cuda.memory_reserved() < most_bytes:
            blocks.append(torch.empty(BLOCK_BYTES, dtype=torch.uint8, device="cuda"))
        refused = False
    except torch.cuda.OutOfMemoryError:
        refused = True
    return {"refused": refused, "heldBytes": torch.cuda.memory_reserved()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", action="store_true", help="replay each step as a CUDA graph")
    parser.add_argument("--seconds", type=float, required=True, help="for which steps are counted")
    parser.add_argument("--fill", type=int, default=0, metavar="BYTES",
                        help="then try to allocate so much")
    options = parser.parse_args()
    if torch.version.cuda is None:
        print(f"PyTorch {torch.__version__} was built without CUDA", file=sys.stderr)
        sys.exit(NO_PYTORCH)

    step = eager_step("cuda")
    if options.graphs:
        step = as_graph(step)
    losses = [step().item() for _ in range(FIXED_STEPS)]
    steps_per_second(step, 1)  # spends the time that a limited pod has saved up
    rate = steps_per_second(step, options.seconds)
    memory = fill_memory(options.fill)
    torch.cuda.empty_cache()
    step().item()  # training goes on after a refusal
    print(json.dumps({
        "pytorch": str(torch.__version__), "firstLoss": losses[0], "lastLoss": losses[-1],
        "stepsPerSecond": rate, "totalBytes": torch.cuda.mem_get_info()[1], **memory,
        "expandable": any(each.get("is_expandable") for each in torch.cuda.memory_snapshot()),
    }, allow_nan=False))


if __name__ == "__main__":
    main()
