# SPDX-License-Identifier: MIT
"""What the tests of qrt.torch share, and small models of the common families."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from qrt import _qrt


def jobs():
    return _qrt.counters(0)["jobs"]


def error(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    return (got.double().dist(want.double()) / want.double().norm()).item()


def multiply_adds(run):
    """PyTorch's own count. It knows attention on a CPU only when that is taken apart."""
    apart = nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH)
    with FlopCounterMode(display=False) as counter, apart:
        run()
    return counter.get_total_flops() // 2


class Function(nn.Module):
    """Calls `function` with the inputs, and then a parameter of each shape."""

    def __init__(self, function, *shapes):
        super().__init__()
        self.function = function
        self.weights = nn.ParameterList(torch.randn(shape) for shape in shapes)

    def forward(self, *inputs):
        return self.function(*inputs, *self.weights)


class Conv1D(nn.Module):
    """GPT-2's linear layer."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.randn(outputs))

    def forward(self, x):
        return torch.addmm(self.bias, x.view(-1, x.size(-1)), self.weight).view(*x.shape[:-1], -1)


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.drop = nn.Embedding(50, 16), nn.LayerNorm(16), nn.Dropout()
        self.qkv, self.mlp = Conv1D(16, 48), Conv1D(16, 16)
        self.head = nn.Linear(16, 50, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        x = self.drop(self.embed(ids))
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return self.head(x + F.gelu(self.mlp(x), approximate="tanh"))


class Llama(nn.Module):
    """With rotary angles from a product, and attention that is written out."""

    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(50, 32), nn.RMSNorm(32)
        self.q, self.k, self.v, self.out = (nn.Linear(32, 32, bias=False) for _ in range(4))
        self.frequencies = nn.Buffer(0.3 ** torch.arange(16.0))

    def forward(self, ids):
        x = self.norm(self.embed(ids))
        positions = torch.arange(1001, 1001 + ids.shape[1]).float()
        angles = (self.frequencies[:, None] @ positions[None]).T.repeat(1, 2)
        q, k = (t * angles.cos() + t.flip(-1) * angles.sin() for t in (self.q(x), self.k(x)))
        weights = (torch.matmul(q, k.transpose(1, 2)) / 32**0.5).softmax(-1)
        return F.silu(self.out(weights @ self.v(x)))


class Whisper(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv1d(5, 16, 3, padding=1), nn.Conv1d(16, 16, 3, 2, 1)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, sound):
        return self.layer(F.gelu(self.second(F.gelu(self.first(sound)))).transpose(1, 2))


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10))

    def forward(self, images):
        x = self.stem(images)
        y = self.block(x)
        y += x
        return self.head(y.relu())


#: Each family's class, and an input of a given length.
FAMILIES = {
    "gpt": (Gpt, lambda n: torch.randint(50, (3, n))),
    "llama": (Llama, lambda n: torch.randint(50, (3, n))),
    "whisper": (Whisper, lambda n: torch.randn(3, 5, n)),
    "resnet": (ResNet, lambda n: torch.randn(2, 3, n, n)),
}
