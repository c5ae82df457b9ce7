"""Turns a state's prompt, negative and guidance into the denoiser's inputs."""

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
        guidance = denoising.walked_guidance
        guided = is_guided(shape, guidance)
        self.rows = self._texts(denoising, guided)
        for other, amount in denoising.moves:
            rows = self._texts(other, guided)
            _check_lengths(self.rows[-1], rows[-1], "another state's", "give them embeddings")
            self.rows = [
                [torch.lerp(a, b, amount) for a, b in zip(own, others, strict=True)]
                for own, others in zip(self.rows, rows, strict=True)
            ]
        extras = runner.adapter.extras(denoising.setup, guidance)
        self.rows = [
            [tensor.to(runner.device, runner.dtype) for tensor in (*row, *extras)]
            for row in self.rows
        ]

    def _texts(self, denoising: Denoising, guided: bool) -> list[list[Any]]:
        """The embeddings of each row, in float32."""
        prompt = self._embedded(denoising.prompt)
        rows = [prompt]
        if guided and denoising.negative == Prompt() and self._runner.model.shape.zeros_for_empty:
            rows.insert(0, list(map(torch.zeros_like, prompt)))
        elif guided:
            rows.insert(0, self._embedded(denoising.negative))
            remedy = "give an embedding and a negative_embedding"
            _check_lengths(prompt, rows[0], "the negative's", remedy)
        return [[tensor.to(self._runner.device, torch.float32) for tensor in row] for row in rows]

    def _embedded(self, text: Prompt) -> list[Any]:
        """The tokens' embedding, and any pooled one."""
        if text.embedding:
            return self._read(self._files[text.embedding])
        return self._runner.adapter.embedded(text.words or "", self)

    def encoded(self, part: str, words: str, length: int | None = None) -> Any:
        tokenizer = self._runner.part(part.replace("text_encoder", "tokenizer"))
        encoder = self._runner.part(part)
        limit = length or min(tokenizer.model_max_length, encoder.config.max_position_embeddings)
        # Some of the tokens mark the start and the end.
        room = limit - tokenizer.num_special_tokens_to_add()
        if lost := tokenizer(words, add_special_tokens=False, verbose=False).input_ids[room:]:
            # A transformer has another encoder that reads further.
            whose = f"{part}'s" if self._runner.model.shape.traits.is_flow else "model's"
            self.notices.append(
                f"a prompt is longer than the {whose} {room} tokens, "
                f"so this is left out: {tokenizer.decode(lost)[:200]}"
            )
        tokens = tokenizer(
            words, padding="max_length", max_length=limit, truncation=True, return_tensors="pt"
        ).to(self._runner.device)
        masks = getattr(encoder.config, "use_attention_mask", False)
        mask = tokens.attention_mask if masks else None
        return encoder(tokens.input_ids, attention_mask=mask, output_hidden_states=not length)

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


def _check_lengths(prompt: list[Any], other: list[Any], whose: str, remedy: str) -> None:
    if prompt[0].shape != other[0].shape:
        raise RenderError(
            f"the prompt's embedding has {prompt[0].shape[1]} tokens and {whose} "
            f"{other[0].shape[1]}; {remedy} that agree"
        )
