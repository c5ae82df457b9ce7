"""What is run both by the released commit, to make `data/`, and by the tests."""

import json
import shlex

COMMIT = "11976f028dad38839a771aba31c3129997fc89de"

# By sample: its flags as it stands, and those that make its goldens small enough to commit.
SAMPLES = {
    "aurora": ("", "--set viewport.size=[192,108]"),
    "button": ("", "--set output.viewports=android"),
    "julia": ("", "--set viewport.size=[128,72]"),
    "plates": ("--frames 1001,1004", "--set viewport.size=[128,54]"),
    "dailies": ("--frames 1001,1004", "--set output.ops[2].size=[256,144]"),
    "wall": (
        "--frames 77",
        "--var size=[384,54] --var processor=[96,54] --set output[2].ops[1].width=96",
    ),
}
DIFFUSION_SAMPLES = {
    "still": "",
    "wrapped": "--set layer.steps=3 --set layer.latent=[48,32] --set viewport.size=[96,64]",
    # A small model with random weights stands in for Stable Diffusion.
    "button": "--frames 0,17,42 --set layer.model=model --set layer.latent=[10,8] "
    "--set layer.steps=2 --set viewport[1].size=[20,24] --set viewport[2].size=[96,54]",
}
# Formats that hold their stamp, and one that leaves it in fingerprints/.
STAMPED = ("png", "exr", "tif", "dpx", "jpg", "npy")

_JOB_FLAGS = (
    "small.toml --backend cpu --memory 256MB --tile 8 --threads 1 --frames 1-3 --only main "
    "--var level=0.25 --each shot=a,b --set output[1].depth=16 --cache-dir other --offline"
)
# The lines of each are run in turn, in a copy of jobs/. Together they use every flag.
COMMANDS = {
    "run": [
        f"run {_JOB_FLAGS} --shard 1/2 --trace trace.json --quiet --report -",
        f"run {_JOB_FLAGS} --resume -q --report -",
        "run small.toml --report report.json",
    ],
    "pipe": ["run small.toml --only main --stdout rgb24"],
    "cluster": ["run small.toml --cluster local:1 --report -"],
    "plan": [
        f"plan {_JOB_FLAGS} --shard 2/2 --resume --json",
        "run small.toml --frames 2",
        "plan small.toml --json",
        "plan small.toml",
    ],
    "check": [
        f"check {_JOB_FLAGS} --shard 1/1 --golden all --update --quiet",
        "check small.toml --golden golden --update",
        "check small.toml --golden golden -q --junit junit.xml",
        "check small.toml --golden golden --var level=0.6 --diffs diffs",
        "check small.toml --golden golden --var level=0.6 --tolerance 0.2",
        "check small.toml --golden golden --var level=0.6 --outliers 192 --ignore smpte:*",
    ],
    "export": [
        f"export {_JOB_FLAGS} --chunk 2 --keep-going",
        "export small.toml -o a.yaml",
        "export small.toml --output b.json",
        "export small.toml --shard 1/2",
    ],
    "benchmark": [
        "benchmark --quick --only lut --backend cpu --runs 1 --peers --json --chart chart.svg",
        "benchmark small.toml --frames 1 --var level=1 --backend cpu --runs 1 --no-peers "
        "--folder . --json",
    ],
    "load": ["benchmark --load ../benchmark.json --json"],
    "cache": [
        "run small.toml --cache-dir other",
        "cache --cache-dir other --json",
        "cache clear --only fingerprints --cache-dir other --json",
        "cache --clear --cache-dir other",
        "cache list --cache-dir other --json",
    ],
    "lists": ["devices", "devices --json", "presets", "presets --json", "--version"],
    "init": [
        "init",
        "init loop.toml --kind loop",
        "init shots/dailies.toml --kind dailies",
        "-C shots plan ../job.toml",
        "--directory shots plan ../loop.toml",
        "init",
    ],
    "failures": [
        "run small.toml --set output[2].path=small.toml/####.npy --keep-going --report -",
        "run small.toml --set layer.fill=nothing --report -",
        "run small.toml --no-such-flag",
        "run small.toml --memory 1KB",
        "run absent.toml --offline",
    ],
}


def sample_flags(name, is_small):
    whole, small = SAMPLES[name]
    return shlex.split(f"{whole} {small}" if is_small else whole)


def with_folder_hidden(json_text, folder):
    return json_text.replace(json.dumps(str(folder))[1:-1], "FOLDER")


def files_in(folder):
    """But for caches, whose names follow the code."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith("other/"))
