"""Tiny random text encoders, and a tokenizer that reads a prompt letter by letter.

One language model stands in for Qwen, Mistral, Gemma and GLM, which pipelines call alike.
"""

import string
from typing import Any

import transformers as t
from tokenizers import Tokenizer, models, processors

WIDTH = 8
TOKENS = ["<end>", *string.printable]
CHAT = "{% for message in messages %}{{ message['content'] }}{% endfor %}"


def tokenizer() -> Any:
    letters = Tokenizer(models.BPE({token: index for index, token in enumerate(TOKENS)}, []))
    letters.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 0)])
    return t.PreTrainedTokenizerFast(
        tokenizer_object=letters,
        pad_token="<end>",
        model_max_length=77,
        chat_template=CHAT,
    )


def clip(*, projects: bool = False, width: int = WIDTH) -> Any:
    config = t.CLIPTextConfig(
        vocab_size=len(TOKENS),
        hidden_size=width,
        intermediate_size=width,
        projection_dim=width,
        num_hidden_layers=2,
        num_attention_heads=1,
        bos_token_id=0,
        eos_token_id=0,
    )
    return t.CLIPTextModelWithProjection(config) if projects else t.CLIPTextModel(config)


def t5() -> Any:
    sizes = {"d_model": WIDTH, "d_kv": WIDTH, "d_ff": WIDTH, "num_layers": 1, "num_heads": 1}
    return t.T5EncoderModel(t.T5Config(vocab_size=len(TOKENS), **sizes))


def language_model(layers: int = 2) -> Any:
    config = t.Qwen3Config(
        vocab_size=len(TOKENS),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        head_dim=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=1,
        num_key_value_heads=1,
    )
    return t.Qwen3Model(config)


def reading_with(*encoders: Any) -> dict[str, Any]:
    """A pipeline's parts for these encoders, in their order."""
    parts: dict[str, Any] = {}
    for suffix, encoder in zip(("", "_2"), encoders, strict=False):
        parts |= {f"text_encoder{suffix}": encoder, f"tokenizer{suffix}": tokenizer()}
    return parts
