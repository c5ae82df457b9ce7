"""Turns a state's prompt, negative and guidance into the denoiser's inputs."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ...base.errors import RenderError
from ..inputs import embedding_names, numpy_arrays
from ..keys import Denoising, Prompt, is_guided
from .runner import TorchRunner


class Conditions:
    """The denoiser's inputs for one denoising.

    `rows` has the negative's first if it is guided, then the prompt's.
    """

    def __init__(
        self, denoising: Denoising, runner: TorchRunner, files: Mapping[str, Path]
    ) -> None:
        self._runner, self._files, shape = runner, files, runner.model.shape
        self.notices: list[str] = []
        self.rows: list[list[Any]] = [[]]
        if shape.family == "pixel":
            return
        prompt = self._embedded(denoising.prompt)
        self.rows = [prompt]
        if is_guided(shape, denoising.guidance):
            zeros = denoising.negative == Prompt() and shape.zeros_for_empty
            negative = (
                list(map(torch.zeros_like, prompt)) if zeros else self._embedded(denoising.negative)
            )
            if negative[0].shape != prompt[0].shape:
                raise RenderError(
                    f"the prompt's embedding has {prompt[0].shape[1]} tokens and the negative's "
                    f"{negative[0].shape[1]}; give an embedding and a negative_embedding that agree"
                )
            self.rows.insert(0, negative)
        extras = []
        if shape.family == "sdxl":
            width, height = (side * shape.scale for side in denoising.setup.window)
            extras.append(torch.tensor([[height, width, 0, 0, height, width]]))
        if shape.guidance_width:
            extras.append(_guidance_embedding(denoising.guidance, shape.guidance_width))
        self.rows = [
            [tensor.to(runner.device, runner.dtype) for tensor in (*row, *extras)]
            for row in self.rows
        ]

    def _embedded(self, text: Prompt) -> list[Any]:
        """The tokens' embedding; then, for SDXL, the pooled one."""
        if text.embedding:
            return self._read(self._files[text.embedding])
        if self._runner.model.shape.family == "sd":
            return [self._encoded(text.words or "", "").last_hidden_state]
        first, second = (self._encoded(text.words or "", suffix) for suffix in ("", "_2"))
        tokens = torch.cat([first.hidden_states[-2], second.hidden_states[-2]], -1)
        return [tokens, second.text_embeds]

    def _encoded(self, words: str, suffix: str) -> Any:
        tokenizer, encoder = (self._runner.part(p + suffix) for p in ("tokenizer", "text_encoder"))
        limit = min(tokenizer.model_max_length, encoder.config.max_position_embeddings)
        # Two of the tokens mark the start and the end.
        if lost := tokenizer(words, verbose=False).input_ids[limit - 1 : -1]:
            self.notices.append(
                f"a prompt is longer than the model's {limit - 2} tokens, "
                f"so this is left out: {tokenizer.decode(lost)[:200]}"
            )
        tokens = tokenizer(
            words, padding="max_length", max_length=limit, truncation=True, return_tensors="pt"
        ).to(self._runner.device)
        masks = getattr(encoder.config, "use_attention_mask", False)
        mask = tokens.attention_mask if masks else None
        return encoder(tokens.input_ids, attention_mask=mask, output_hidden_states=True)

    def _read(self, path: Path) -> list[Any]:
        try:
            arrays = (
                load_file(path) if path.suffix.lower() == ".safetensors" else numpy_arrays(path)
            )
        except (OSError, SafetensorError) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        names = embedding_names(path, self._runner.model.shape)
        tokens, *pooled = (torch.as_tensor(arrays[name]) for name in names)
        if not all(tensor.isfinite().all() for tensor in (tokens, *pooled)):
            raise RenderError(f"{path} has a NaN or an infinity")
        return [tokens.reshape(1, *tokens.shape[-2:]), *(p.reshape(1, -1) for p in pooled)]


def _guidance_embedding(guidance: float, width: int) -> Any:
    """Of a consistency model (Luo et al. 2023), whose own scale is one less than the usual."""
    half = width // 2
    rates = torch.exp(torch.arange(half) * -(torch.tensor(math.log(10000)) / (half - 1)))
    angles = torch.tensor(guidance - 1.0) * 1000 * rates
    return torch.cat([angles.sin(), angles.cos(), torch.zeros(width % 2)])[None]
