"""Small models with random weights, saved as a user's folder would be."""

import re
import string

import diffusers
import torch
import transformers
from safetensors.torch import save_file

WIDTH = 32


def _tokenizer():
    letters = string.ascii_lowercase + ","
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{c}</w>" for c in letters)]
    vocabulary = {word: i for i, word in enumerate(words)}
    return transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)


def _text_encoder(cls):
    sizes = {"hidden_size": WIDTH, "intermediate_size": 37, "projection_dim": WIDTH}
    depth = {"num_hidden_layers": 2, "num_attention_heads": 4}
    tokens = {"vocab_size": 64, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    return cls(transformers.CLIPTextConfig(**sizes, **depth, **tokens))


def _unet(**changes):
    config = {
        "sample_size": 8,
        "block_out_channels": (16, 32),
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2,
        "cross_attention_dim": WIDTH,
        "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
        "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
    }
    return diffusers.UNet2DConditionModel(**config | changes)


def _vae(**changes):
    return diffusers.AutoencoderKL(
        block_out_channels=(8, 16),
        norm_num_groups=4,
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **changes,
    )


def _t5():
    """An encoder and its tokenizer."""
    pieces = ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_lowercase, ","]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    sizes = {"d_model": 2 * WIDTH + 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 1}
    return transformers.T5EncoderModel(transformers.T5Config(vocab_size=64, **sizes)), tokenizer


_TRANSFORMER = {
    "attention_head_dim": 16,
    "num_attention_heads": 2,
    "joint_attention_dim": 2 * WIDTH + 16,
}
_SD3 = _TRANSFORMER | {
    "sample_size": 8,
    "in_channels": 16,
    "out_channels": 16,
    "caption_projection_dim": 32,
    "pooled_projection_dim": 2 * WIDTH,
    "pos_embed_max_size": 12,
}
_FLUX = _TRANSFORMER | {
    "in_channels": 64,
    "pooled_projection_dim": WIDTH,
    "axes_dims_rope": (4, 6, 6),
}


def _flow_model(kind):
    quantless = {"use_quant_conv": False, "use_post_quant_conv": False}
    vae = _vae(latent_channels=16, scaling_factor=1.5, shift_factor=0.3, **quantless)
    t5, t5_tokenizer = _t5()
    if kind.startswith("sd3"):
        has_t5 = kind == "sd3"
        return diffusers.StableDiffusion3Pipeline(
            diffusers.SD3Transformer2DModel(num_layers=3, **_SD3),
            diffusers.FlowMatchEulerDiscreteScheduler(shift=3),
            vae,
            _text_encoder(transformers.CLIPTextModelWithProjection),
            _tokenizer(),
            _text_encoder(transformers.CLIPTextModelWithProjection),
            _tokenizer(),
            t5 if has_t5 else None,
            t5_tokenizer if has_t5 else None,
        )
    is_dev = kind == "flux"
    return diffusers.FluxPipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=is_dev),
        vae,
        _text_encoder(transformers.CLIPTextModel),
        _tokenizer(),
        t5,
        t5_tokenizer,
        diffusers.FluxTransformer2DModel(
            num_layers=2, num_single_layers=2, guidance_embeds=is_dev, **_FLUX
        ),
    )


def controlnet(kind, seed=1, **changes):
    """Its layers that start as zeros are filled in, as training would."""
    torch.manual_seed(seed)
    if kind == "sd3":
        network = diffusers.SD3ControlNetModel(**_SD3 | {"num_layers": 2} | changes)
    elif kind == "flux":
        depth = {"num_layers": 1, "num_single_layers": 1, "guidance_embeds": True}
        network = diffusers.FluxControlNetModel(**_FLUX | depth | changes)
    else:
        network = diffusers.ControlNetModel.from_unet(
            build(kind, seed).unet, conditioning_embedding_out_channels=(8, 16)
        )
    for tensor in network.parameters():
        if tensor.ndim > 1 and not tensor.any():
            torch.nn.init.normal_(tensor, std=0.15)
    return network


def tiny_vae():
    torch.manual_seed(2)
    widths = {"encoder_block_out_channels": (8, 8), "decoder_block_out_channels": (8, 8)}
    vae = diffusers.AutoencoderTiny(**widths, num_encoder_blocks=(1, 1), num_decoder_blocks=(1, 1))
    with torch.no_grad():
        vae.decoder.layers[-1].weight *= 20
        vae.decoder.layers[-1].bias.fill_(0.5)
    return vae


def save_lora(pipeline, path, seed=3, kohya=False):
    """For some attention layers of the denoiser and of the first text encoder."""
    generator, tensors = torch.Generator().manual_seed(seed), {}
    denoiser = "unet" if hasattr(pipeline, "unet") else "transformer"
    for part in (denoiser, "text_encoder"):
        for name, layer in getattr(pipeline, part).named_modules():
            if not name.endswith(("to_q", "to_v", "q_proj", "out_proj")):
                continue
            down = torch.randn(4, layer.in_features, generator=generator) * 0.3
            up = torch.randn(layer.out_features, 4, generator=generator) * 0.3
            if not kohya:
                tensors[f"{part}.{name}.lora_A.weight"] = down
                tensors[f"{part}.{name}.lora_B.weight"] = up
                continue
            name = name.removeprefix("text_model.").replace(".", "_")
            stem = f"lora_unet_{name}" if part == "unet" else f"lora_te_text_model_{name}"
            tensors[f"{stem}.lora_down.weight"], tensors[f"{stem}.lora_up.weight"] = down, up
            tensors[f"{stem}.alpha"] = torch.tensor(2.0)
    save_file(tensors, path)
    return path


def build(kind, seed=0):
    torch.manual_seed(seed)
    if kind == "pixel":
        blocks = {"down_block_types": ("DownBlock2D",) * 2, "up_block_types": ("UpBlock2D",) * 2}
        unet = diffusers.UNet2DModel(
            16, block_out_channels=(8, 16), layers_per_block=1, norm_num_groups=4, **blocks
        )
        return diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler())
    if kind in ("sd3", "sd3 without t5", "flux", "schnell"):
        return _flow_model(kind)
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
    parts = {
        "vae": _vae(),
        "text_encoder": _text_encoder(transformers.CLIPTextModel),
        "tokenizer": _tokenizer(),
    }
    if kind in ("sdxl", "turbo"):
        unet = _unet(
            cross_attention_dim=2 * WIDTH,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=8,
            projection_class_embeddings_input_dim=6 * 8 + WIDTH,
        )
        spacing = "trailing" if kind == "turbo" else "leading"
        return diffusers.StableDiffusionXLPipeline(
            **parts,
            unet=unet,
            text_encoder_2=_text_encoder(transformers.CLIPTextModelWithProjection),
            tokenizer_2=_tokenizer(),
            scheduler=diffusers.EulerDiscreteScheduler(
                **betas, steps_offset=1, timestep_spacing=spacing
            ),
        )
    parts |= {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    if kind == "lcm":
        return diffusers.LatentConsistencyModelPipeline(
            **parts, unet=_unet(time_cond_proj_dim=16), scheduler=diffusers.LCMScheduler(**betas)
        )
    target = "v_prediction" if kind == "sd2" else "epsilon"
    scheduler = diffusers.PNDMScheduler(
        **betas, steps_offset=1, skip_prk_steps=True, prediction_type=target
    )
    unet = _unet(use_linear_projection=kind == "sd2", in_channels=9 if kind == "inpainting" else 4)
    return diffusers.StableDiffusionPipeline(**parts, unet=unet, scheduler=scheduler)


_UNET_NAMES = {
    r"time_embedding.linear_1": "time_embed.0",
    r"time_embedding.linear_2": "time_embed.2",
    r"^conv_in": "input_blocks.0.0",
    r"conv_norm_out": "out.0",
    r"^conv_out": "out.2",
    r"(resnets.\d).norm1": r"\1.in_layers.0",
    r"(resnets.\d).norm2": r"\1.out_layers.0",
    r"conv1": "in_layers.2",
    r"conv2": "out_layers.3",
    r"time_emb_proj": "emb_layers.1",
    r"conv_shortcut": "skip_connection",
    r"down_blocks.0.resnets.0": "input_blocks.1.0",
    r"down_blocks.0.downsamplers.0.conv": "input_blocks.2.0.op",
    r"down_blocks.1.resnets.0": "input_blocks.3.0",
    r"down_blocks.1.attentions.0": "input_blocks.3.1",
    r"mid_block.resnets.0": "middle_block.0",
    r"mid_block.attentions.0": "middle_block.1",
    r"mid_block.resnets.1": "middle_block.2",
    r"up_blocks.0.resnets.(\d)": r"output_blocks.\1.0",
    r"up_blocks.0.attentions.(\d)": r"output_blocks.\1.1",
    r"up_blocks.0.upsamplers.0": "output_blocks.1.2",
    r"up_blocks.1.resnets.0": "output_blocks.2.0",
    r"up_blocks.1.resnets.1": "output_blocks.3.0",
}
_VAE_NAMES = {
    r"conv_norm_out": "norm_out",
    r"conv_shortcut": "nin_shortcut",
    r"mid_block.resnets.0": "mid.block_1",
    r"mid_block.resnets.1": "mid.block_2",
    r"mid_block.attentions.0": "mid.attn_1",
    r"group_norm": "norm",
    r"to_out.0": "proj_out",
    r"to_([qkv])": r"\1",
    r"down_blocks": "down",
    r"up_blocks.0": "up.1",
    r"up_blocks.1": "up.0",
    r"resnets": "block",
    r"samplers.0": "sample",
}


def save_single_file(pipeline, path):
    """A model of the kind "sd", with the tensor names of the original Stable Diffusion."""
    tensors = {}
    for prefix, network, names in (
        ("model.diffusion_model.", pipeline.unet, _UNET_NAMES),
        ("first_stage_model.", pipeline.vae, _VAE_NAMES),
        ("cond_stage_model.transformer.text_model.", pipeline.text_encoder, {"text_model.": ""}),
    ):
        for name, tensor in network.state_dict().items():
            for pattern, replacement in names.items():
                name = re.sub(pattern, replacement, name)
            is_projection = "mid.attn_1" in name and tensor.ndim == 2
            tensors[prefix + name] = tensor[..., None, None] if is_projection else tensor
    save_file(tensors, path)
