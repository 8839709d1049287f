# SPDX-License-Identifier: MIT
"""The fused ops that PyTorch's transformer layers use in eval mode, written out."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx

_PADDING_MASK = 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    parts = zip((query, key, value), in_weight.split(width), in_bias.split(width), strict=True)
    q, k, v = (F.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    scores = q @ k.mT * (width // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    weights = scores.softmax(-1)
    result = F.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, None if not need_weights else weights.mean(1) if average else weights


def _encoder_layer(x: Tensor, *more: Any) -> Tensor:
    (gelu, norm_first, eps), (mask, mask_type) = more[6:9], more[17:]
    attention: Any = (*more[:6], mask, False, False, mask_type)
    norms, expand, shrink = (more[9:11], more[11:13]), more[13:15], more[15:17]
    blocks = (
        lambda y: _attention(y, y, y, *attention)[0],
        lambda y: F.linear((F.gelu if gelu else F.relu)(F.linear(y, *expand)), *shrink),
    )
    for block, norm in zip(blocks, norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, x.shape[-1:], *norm, eps))
        else:
            x = F.layer_norm(x + block(x), x.shape[-1:], *norm, eps)
    return x


def write_out(graph: fx.Graph) -> None:
    for fused, plain in (
        (torch._native_multi_head_attention, _attention),
        (torch._transformer_encoder_layer_fwd, _encoder_layer),
    ):
        for node in graph.find_nodes(op="call_function", target=fused):
            if not node.kwargs and (plain is _attention or len(node.args) == 20):
                node.target = plain
