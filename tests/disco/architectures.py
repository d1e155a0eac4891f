"""Tiny vision-language models of other families than SmolVLM's, with their real processors."""

import json

import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from gaussmarker._common.weights import initialised

WORDS = ["<unk>", "<pad>", "<s>", "</s>", "user", "assistant", "?", *"abcdefghijklmnopqrstuvwxyz"]
_SMALL = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
_TEXT = _SMALL | {"vocab_size": 48, "num_key_value_heads": 2, "head_dim": 16}
_VISION = _SMALL | {"image_size": 32, "patch_size": 8}


def _tokenizer(**own):
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    usual = {"unk_token": "<unk>", "pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return transformers.TokenizersBackend(tokenizer_object=words, extra_special_tokens=own, **usual)


def _template(image):
    return (
        "<s>{% for turn in messages %} {{ turn.role }} {% for part in turn.content %}"
        f"{{{{ part.text if part.type == 'text' else '{image}' }}}}"
        "{% endfor %} </s>{% endfor %}{{ ' assistant' if add_generation_prompt }}"
    )


def llava():
    """Its encoder gives a list of tensors."""
    tokenizer = _tokenizer(image_token="<image>")
    pictures = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    processor = transformers.LlavaProcessor(
        pictures, tokenizer, 8, "default", _template("<image>"), num_additional_image_tokens=1
    )
    return processor, transformers.LlavaConfig(
        text_config=_TEXT | {"model_type": "llama"},
        vision_config=_VISION | {"model_type": "clip_vision_model"},
        image_token_index=tokenizer.image_token_id,
    )


def gemma():
    """Its encoder gives one tensor, and its prompts have token types."""
    tokenizer = _tokenizer(image_token="<image>", boi_token="<boi>", eoi_token="<eoi>")
    pictures = transformers.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    processor = transformers.Gemma3Processor(pictures, tokenizer, _template("<boi>"), 4)
    return processor, transformers.Gemma3Config(
        text_config=_TEXT,
        vision_config=_VISION | {"vision_use_head": False},
        mm_tokens_per_image=4,
        image_token_index=tokenizer.image_token_id,
    )


def mllama():
    """Llama 3.2, whose text attends to the picture from the side."""
    tokenizer = _tokenizer(image_token="<|image|>", python_token="<|python_tag|>")
    pictures = transformers.MllamaImageProcessorPil(size={"height": 32, "width": 32})
    processor = transformers.MllamaProcessor(pictures, tokenizer, _template("<|image|>"))
    vision = {"attention_heads": 2, "num_global_layers": 1, "intermediate_layers_indices": [0]}
    text = {"num_hidden_layers": 2, "cross_attention_layers": [1]}
    text |= {"pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3}
    return processor, transformers.MllamaConfig(
        text_config=_TEXT | text,
        vision_config=_VISION | vision | {"vision_output_dim": 64},
        image_token_index=tokenizer.image_token_id,
    )


_QWEN_TOKENS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}


class _Published:
    """A processor that has one for video too, which cannot be made without torchvision.

    Its files are written as the Hub has them.
    """

    def __init__(self, tokenizer, template, pictures, video, **own):
        self.tokenizer, self.template = tokenizer, template
        self.files = {
            "preprocessor_config.json": pictures,
            "video_preprocessor_config.json": {"video_processor_type": video},
        } | ({"processor_config.json": own} if own else {})

    def save_pretrained(self, folder):
        self.tokenizer.save_pretrained(folder)
        (folder / "chat_template.jinja").write_text(self.template)
        for name, settings in self.files.items():
            (folder / name).write_text(json.dumps(settings))


def _qwen(kind, processor, text, vision, template=""):
    tokenizer = _tokenizer(**_QWEN_TOKENS)
    pictures = {"image_processor_type": "Qwen2VLImageProcessorFast", "patch_size": 8}
    pictures |= {"min_pixels": 256, "max_pixels": 4096, "processor_class": processor}
    template = _template("<|vision_start|><|image_pad|><|vision_end|>") + template
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "partial_rotary_factor": 1.0}
    sizes = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 32}
    return _Published(tokenizer, template, pictures, "Qwen2VLVideoProcessor"), kind(
        text_config=_TEXT | {"rope_parameters": rope} | text,
        vision_config=sizes | {"num_heads": 2, "patch_size": 8, "initializer_range": 0.3} | vision,
        **{f"{name}_id": getattr(tokenizer, f"{name}_id") for name in _QWEN_TOKENS},
    )


def qwen2_5():
    """A picture's tokens depend on its size, and have positions in three dimensions."""
    vision = {"window_size": 32, "fullatt_block_indexes": [0]}
    return _qwen(transformers.Qwen2_5_VLConfig, "Qwen2_5_VLProcessor", {}, vision)


def qwen3():
    """Its encoder also feeds the text model's inner layers."""
    vision = {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    text = {"num_hidden_layers": 2}
    return _qwen(transformers.Qwen3VLConfig, "Qwen3VLProcessor", text, vision)


def qwen3_5():
    """Some of its layers are of linear attention, and it thinks unless it is told not to."""
    text = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    text |= {f"linear_{part}_head_dim": 8 for part in ("key", "value")}
    text |= {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
    thinking = "{{ ' think' if add_generation_prompt and enable_thinking is not false }}"
    vision = {"num_position_embeddings": 16}
    return _qwen(transformers.Qwen3_5Config, "Qwen3VLProcessor", text, vision, thinking)


def internvl():
    """Its processor asks for tiles, whatever its image processor's settings."""
    marks = {"start_image_token": "<img>", "end_image_token": "</img>", "video_token": "<video>"}
    tokenizer = _tokenizer(context_image_token="<IMG_CONTEXT>", **marks)
    pictures = {"image_processor_type": "GotOcr2ImageProcessorFast", "crop_to_patches": False}
    pictures |= {"size": {"height": 32, "width": 32}}
    own = {"processor_class": "InternVLProcessor", "image_seq_length": 4}
    template = _template("<IMG_CONTEXT>")
    processor = _Published(tokenizer, template, pictures, "InternVLVideoProcessor", **own)
    return processor, transformers.InternVLConfig(
        text_config=_TEXT | {"model_type": "qwen2"},
        vision_config=_VISION,
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )


def saved(family, folder, **generation):
    """The model's name. `generation` is what its makers might have put in generation_config.json."""
    processor, config = family()
    layers = initialised(lambda: _with_sight(config), 0)
    layers.generation_config = transformers.GenerationConfig(
        eos_token_id=WORDS.index("</s>"), pad_token_id=WORDS.index("<pad>"), **generation
    )
    for part in processor, layers:
        part.save_pretrained(folder)
    return f"hf:{folder}"


def _with_sight(config):
    """Some families start with the picture's way in at zero."""
    layers = transformers.AutoModelForImageTextToText.from_config(config)
    for weight in layers.parameters():
        if not weight.any():
            weight.data.normal_(0, 0.3)
    return layers
