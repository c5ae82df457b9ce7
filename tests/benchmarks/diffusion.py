"""Times diffusion fills on a GPU, beside diffusers' stock pipeline.

    python -m tests.benchmarks.diffusion [--model FOLDER] [speed] [large] [tiles] [webgpu]

Without --model it builds Stable Diffusion 1.5's architecture with random weights, which takes the
same time and memory as the trained one. It needs the extras cuda and diffusion-webgpu.
"""

import argparse
import os
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import pynvml
import torch
import transformers
from PIL import Image
from tensor_render.pipeline import api
from tensor_render.pipeline.diffusion.layout import survey_indices
from tensor_render.pipeline.diffusion.network.engine import release
from tensor_render.pipeline.diffusion.network.local import SurveyPass, TilePass, layers_of

STEPS, REPEATS = 20, 7


def save_random_model(folder: Path) -> None:
    torch.manual_seed(0)
    letters = string.ascii_lowercase
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{c}</w>" for c in letters)]
    text = transformers.CLIPTextConfig(
        hidden_size=768, intermediate_size=3072, num_attention_heads=12, eos_token_id=1
    )
    with torch.device("cuda"):
        unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
        encoder = transformers.CLIPTextModel(text)
        vae = diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512),
            layers_per_block=2,
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
        )
    scheduler = diffusers.DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )
    vocabulary = {word: i for i, word in enumerate(words)}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)
    diffusers.StableDiffusionPipeline(
        vae, encoder, tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    ).to(torch.float16).save_pretrained(folder)


def prompt_for(seed: int) -> str:
    return f"a field of flowers {string.ascii_lowercase[seed]}"


def timed(draw: Callable[[int], Any], repeats: int = REPEATS) -> tuple[float, str]:
    """Every call has a seed and a prompt of its own. The first is left out of the median."""
    seconds = []
    for seed in range(repeats + 1):
        start = time.perf_counter()
        draw(seed)
        seconds.append(time.perf_counter() - start)
    first, *warm = seconds
    median = statistics.median(warm)
    return median, f"{median:.3f} s ({min(warm):.3f} to {max(warm):.3f}; first {first:.1f})"


class Bench:
    def __init__(self, model: Path, scratch: Path) -> None:
        self.model, self.scratch = model, scratch

    def fill(self, name: str, seed: int, backend: str = "cuda", **keys: Any) -> api.Report:
        """A whole job, from its text to a PNG and a cache entry on disk."""
        layer = {"fill": "diffusion", "model": self.model, "prompt": prompt_for(seed)}
        job = {
            "viewport": {"size": [512, 512]},
            "layer": layer | {"seed": seed, "steps": STEPS} | keys,
            "output": {"path": self.scratch / f"{name}{seed}.png"},
        }
        report = api.render(job, backend=backend, cache_dir=self.scratch / name)
        assert report.diffusion_runs, "a cached fill would time nothing"
        return report

    def apart(self, first: str, second: str) -> str:
        a, b = (np.array(Image.open(self.scratch / f"{n}1.png"), int) for n in (first, second))
        error = np.abs(a - b)
        return f"{first} against {second}: mean {error.mean():.3f} codes, largest {error.max()}"

    def stock(self, name: str, dtype: torch.dtype, repeats: int) -> tuple[float, str]:
        """To a picture in memory; nothing is written while it is timed."""
        pipeline = diffusers.StableDiffusionPipeline.from_pretrained(
            self.model, dtype=dtype, safety_checker=None
        ).to("cuda")
        pipeline.scheduler = diffusers.DDIMScheduler.from_config(pipeline.scheduler.config)
        pipeline.set_progress_bar_config(disable=True)
        images = []

        def draw(seed: int) -> None:
            # Some releases of torch draw other noise in float16.
            noise = torch.randn(1, 4, 64, 64, generator=torch.Generator().manual_seed(seed))
            result = pipeline(prompt_for(seed), num_inference_steps=STEPS, latents=noise.to(dtype))
            images.extend(result.images)

        result = timed(draw, repeats)
        images[1].save(self.scratch / f"{name}1.png")
        return result

    def speed(self) -> None:
        theirs, text = self.stock("stock", torch.float16, REPEATS)
        print(f"diffusers, float16: {text}")
        ours, text = timed(lambda seed: self.fill("fill", seed))
        print(f"tensor-render, float16: {text}; {theirs / ours:.2f} times as fast")
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            self.stock("exact", torch.float32, 1)
        print(self.apart("fill", "exact"), self.apart("stock", "exact"), sep="\n")
        states = {"states": {"a": "+red", "b": "+blue"}, "events": [[1, "a"], [2, "b"]]}
        _, text = timed(lambda seed: self.fill("batch", seed, batch=True, **states), 3)
        print(f"three states in a batch, one decoded: {text}\n{self.apart('batch', 'fill')}")

    def large(self) -> None:
        """In a process of its own, whose memory the driver reports."""
        job, report = self.scratch / "large.toml", self.scratch / "large.json"
        job.write_text(
            f"viewport.size = [3840, 2160]\noutput.path = 'large.png'\n[layer]\n"
            f"fill = 'diffusion'\nmodel = '{self.model}'\nprompt = 'flowers'\nsteps = {STEPS}\n"
        )
        pynvml.nvmlInit()
        card = pynvml.nvmlDeviceGetHandleByIndex(0)
        peak = before = pynvml.nvmlDeviceGetMemoryInfo(card).used
        flags = ["--backend", "cuda", "--memory", "8GB", "--cache-dir", self.scratch / "large"]
        command = [sys.executable, "-m", "tensor_render.cli", "run", job, *flags]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--report", report])
        while process.poll() is None:
            peak = max(peak, pynvml.nvmlDeviceGetMemoryInfo(card).used)
            time.sleep(0.01)
        print(
            f"4K under --memory 8GB: exit {process.returncode} after "
            f"{time.perf_counter() - start:.1f} s; the driver saw {(peak - before) / 2**30:.2f} GB"
        )

    def tiles(self) -> None:
        """A 1080p latent whose mean drifts from side to side, against decoding it in one piece."""
        vae = diffusers.AutoencoderKL.from_pretrained(self.model / "vae").cuda()
        vae.requires_grad_(False)
        torch.manual_seed(0)
        latent = (torch.randn(1, 4, 135, 240) + torch.linspace(-2, 2, 240)).cuda()
        whole, layers = vae.decode(latent).sample, layers_of(vae, True)
        rows, columns = survey_indices(135), survey_indices(240)
        findings = SurveyPass(layers)(latent[:, :, rows][..., columns])
        (surveyed,) = TilePass(layers)(latent, *findings)
        vae.enable_tiling()
        vae.tile_latent_min_size, vae.tile_sample_min_size = 64, 512
        for name, picture in (("survey", surveyed), ("diffusers", vae.decode(latent).sample)):
            error = (picture.clamp(-1, 1) - whole.clamp(-1, 1)) * 127.5
            shift = torch.nn.functional.avg_pool2d(error, 120).abs().max()
            print(f"tiles, {name}: mean {error.abs().mean():.2f} codes, colour shift {shift:.2f}")

    def webgpu(self) -> None:
        self.fill("float32", 1, dtype="float32")
        reports = []
        _, text = timed(lambda seed: reports.append(self.fill("webgpu", seed, "wgpu")), 2)
        print(f"{reports[-1].diffusion_device}: {text}\n{self.apart('webgpu', 'float32')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "large", "tiles", "webgpu"])
    parser.add_argument("--model", type=Path, help="made with random weights if it does not exist")
    arguments = parser.parse_args()
    diffusers.utils.logging.disable_progress_bar()
    diffusers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    versions = f"torch {torch.__version__}, diffusers {diffusers.__version__}"
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, {versions}")
    with tempfile.TemporaryDirectory() as scratch:
        model = (arguments.model or Path(scratch, "model")).resolve()
        if not model.exists():
            save_random_model(model)
        for part in arguments.parts:
            release()
            torch.cuda.empty_cache()
            getattr(Bench(model, Path(scratch)), part)()


if __name__ == "__main__":
    main()
