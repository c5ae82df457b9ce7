"""Times a fill with Flux's architecture beside diffusers' stock pipeline, and weighs its formats.

    python -m tests.benchmarks.flux [speed] [weights] [--model FOLDER]

The weights are random, which takes the same time and memory as trained ones. At full size it needs
a card of 80 GB, the extras cuda and diffusion, and 34 GB of disk. To try it on a CPU:

    python -m tests.benchmarks.flux --heads 1 --blocks 1 --side 64 --steps 2
"""

import argparse
import os
import string
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import transformers
from PIL import Image
from safetensors.numpy import load_file
from tensor_render.pipeline import api
from tensor_render.pipeline.diffusion.network import engine

from ..diffusion.reference import held_bytes
from .diffusion import prompt_for, timed

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HEADS, BLOCKS, REPEATS = 24, 19, 3


def save_random_model(folder: Path, heads: int, blocks: int) -> None:
    """FLUX.1 dev, or that with fewer heads and blocks; T5 shrinks in proportion."""
    torch.manual_seed(0)
    letters, text_width = string.ascii_lowercase, 4096 * heads // HEADS
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{c}</w>" for c in letters)]
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "\u2581", *letters)]
    clip = transformers.CLIPTextConfig(
        hidden_size=768,
        intermediate_size=3072,
        num_attention_heads=12,
        num_hidden_layers=max(1, 12 * blocks // BLOCKS),
        vocab_size=len(words),
        bos_token_id=0,
        eos_token_id=1,
    )
    t5 = transformers.T5Config(
        d_model=text_width,
        d_ff=text_width * 5 // 2,
        num_heads=max(1, text_width // 64),
        num_layers=max(1, 24 * blocks // BLOCKS),
        vocab_size=len(pieces),
        feed_forward_proj="gated-gelu",
    )
    with torch.device(DEVICE):
        transformer = diffusers.FluxTransformer2DModel(
            num_layers=blocks,
            num_single_layers=2 * blocks,
            num_attention_heads=heads,
            joint_attention_dim=text_width,
            guidance_embeds=True,
        ).bfloat16()
        encoders = transformers.CLIPTextModel(clip), transformers.T5EncoderModel(t5)
        vae = diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512),
            layers_per_block=2,
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            latent_channels=16,
            scaling_factor=0.3611,
            shift_factor=0.1159,
            use_quant_conv=False,
            use_post_quant_conv=False,
        )
    vocabulary = {word: i for i, word in enumerate(words)}
    diffusers.FluxPipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae,
        encoders[0],
        transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        encoders[1],
        transformers.T5Tokenizer(vocab=pieces, extra_ids=0),
        transformer,
    ).to(torch.bfloat16).save_pretrained(folder)


def free_the_device() -> None:
    engine.release()
    torch.cuda.empty_cache()


class Bench:
    def __init__(self, model: Path, scratch: Path, side: int, steps: int) -> None:
        self.model, self.scratch, self.side, self.steps = model, scratch, side, steps

    def fill(self, name: str, seed: int, **keys: Any) -> None:
        """A whole job, from its text to a PNG, a latent and cache entries on disk."""
        layer = {"fill": "diffusion", "model": self.model, "prompt": prompt_for(seed), "seed": seed}
        layer |= {"steps": self.steps, "latent": [self.side // 8] * 2, "dtype": "bfloat16"}
        paths = (self.scratch / f"{name}{seed}.{kind}" for kind in ("png", "safetensors"))
        job = {
            "viewport": {"size": [self.side] * 2},
            "layer": layer | keys,
            "output": [{"path": path} for path in paths],
        }
        report = api.render(job, backend=DEVICE, cache_dir=self.scratch / name)
        assert report.diffusion_runs, "a cached fill would time nothing"

    def codes_apart(self, first: str, second: str) -> str:
        a, b = (np.array(Image.open(self.scratch / f"{n}1.png"), int) for n in (first, second))
        return f"mean {np.abs(a - b).mean():.2f} codes, largest {np.abs(a - b).max()}"

    def stock(self) -> tuple[float, str]:
        """To a picture in memory; nothing is written while it is timed."""
        pipeline = diffusers.FluxPipeline.from_pretrained(self.model, dtype=torch.bfloat16)
        pipeline.to(DEVICE).set_progress_bar_config(disable=True)
        images, side = [], self.side // 8

        def draw(seed: int) -> None:
            noise = torch.randn(1, 16, side, side, generator=torch.Generator().manual_seed(seed))
            sizes = {"width": self.side, "height": self.side, "num_inference_steps": self.steps}
            latents = pipeline._pack_latents(noise, 1, 16, side, side)
            images.extend(pipeline(prompt_for(seed), latents=latents, **sizes).images)

        result = timed(draw, REPEATS)
        images[1].save(self.scratch / "stock1.png")
        return result

    def speed(self) -> None:
        theirs, text = self.stock()
        print(f"diffusers, bfloat16: {text}")
        for name, keys in {
            "plain": {},
            "compiled": {"compile": True},
            "fp8": {"weights": "fp8"},
            "fp8, compiled": {"weights": "fp8", "compile": True},
        }.items():
            free_the_device()
            ours, text = timed(partial(self.fill, name, **keys), REPEATS)
            apart = self.codes_apart(name, "stock")
            print(f"tensor-render, {name}: {text}; {theirs / ours:.2f} times as fast; {apart}")

    def weights(self) -> None:
        held, latents = {}, {}
        for format in ("bfloat16", "fp8", "nvfp4"):
            free_the_device()
            name = f"in {format}"
            self.fill(name, 1, **({} if format == "bfloat16" else {"weights": format}))
            (runner,) = engine._LOADED.values()
            transformer = runner.part("transformer")
            blocks = transformer.transformer_blocks, transformer.single_transformer_blocks
            held[format] = np.array([held_bytes(transformer), sum(map(held_bytes, blocks))])
            del runner, transformer, blocks
            latents[format] = load_file(self.scratch / f"{name}1.safetensors")["latent"]
            whole, of_blocks = held[format] / held["bfloat16"]
            apart = np.linalg.norm(latents[format] - latents["bfloat16"])
            print(
                f"{format}: {held[format][0] / 1e9:.3f} GB, {whole:.3f} of bfloat16 "
                f"({of_blocks:.3f} in the blocks); the latent is "
                f"{apart / np.linalg.norm(latents['bfloat16']):.2%} off; "
                + self.codes_apart(name, "in bfloat16")
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "weights"])
    parser.add_argument("--model", type=Path, help="made with random weights if it does not exist")
    parser.add_argument("--heads", type=int, default=HEADS, help="each is 128 wide")
    parser.add_argument("--blocks", type=int, default=BLOCKS, help="each adds two single ones")
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=28)
    arguments = parser.parse_args()
    diffusers.utils.logging.disable_progress_bar()
    diffusers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "no GPU"
    versions = f"torch {torch.__version__}, diffusers {diffusers.__version__}"
    print(f"{device}, {os.cpu_count()} cores, {versions}")
    with tempfile.TemporaryDirectory() as scratch:
        model = (arguments.model or Path(scratch, "model")).resolve()
        if not model.exists():
            save_random_model(model, arguments.heads, arguments.blocks)
        for part in arguments.parts:
            free_the_device()
            getattr(Bench(model, Path(scratch), arguments.side, arguments.steps), part)()


if __name__ == "__main__":
    main()
