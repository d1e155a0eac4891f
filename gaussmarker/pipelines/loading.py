"""Load a pipeline from a Hub name, a folder or one checkpoint. Pickled weights are never read."""

import inspect
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import diffusers
import torch
import transformers
from diffusers.loaders.single_file_utils import SingleFileComponentError, fetch_diffusers_config
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from gaussmarker._common.devices import chosen_device, chosen_dtype, enough_memory
from gaussmarker.errors import ModelError
from gaussmarker.pipelines import embeddings, samplers
from gaussmarker.pipelines.adapter import PipelineAdapter
from gaussmarker.pipelines.latent import LatentAdapter, NotInvertibleError
from gaussmarker.pipelines.locking import Embedding
from gaussmarker.pipelines.loras import LoraChoice, apply_loras, find_loras
from gaussmarker.pipelines.registry import ADAPTERS, adapt, require_served

T = TypeVar("T")

INDEX, MODULAR_INDEX = "model_index.json", "modular_model_index.json"
ONLY_FOR_DRAWING = re.compile("text_encoder|tokenizer|safety_checker|feature_extractor")
DENOISER_PREFIXES = ("model.diffusion_model.", "double_blocks.", "joint_blocks.")
FLOAT16_IS_SAFE = re.compile(r"StableDiffusion3|PixArt|Flux(?!\d)")
# Loading patches torch for the whole process while it builds empty networks.
_LOADING = threading.Lock()


def load_pipeline(model: str | os.PathLike[str], **settings: Any) -> Any:
    """Load a whole supported pipeline. The keywords are those of `LazyPipeline`."""
    return Loader(os.fspath(model), **settings).load()


def _cache_first(fetch: Callable[[bool], T]) -> T:
    """Call with `local_files_only`, so that the Hub is only contacted for what is not cached."""
    try:
        return fetch(True)
    except ModelError:
        raise
    except (OSError, ValueError):
        return fetch(False)


@contextmanager
def _quietly() -> Iterator[None]:
    libraries = diffusers.logging, transformers.logging
    with _LOADING, torch.random.fork_rng(devices=[]):
        showing = [library for library in libraries if library.is_progress_bar_enabled()]
        for library in showing:
            library.disable_progress_bar()
        try:
            yield
        finally:
            for library in showing:
                library.enable_progress_bar()


def _configs_for(checkpoint: Path) -> str:
    """A checkpoint holds only weights. Its settings lie beside it, or with its base model."""
    if checkpoint.suffix.lower() in (".ckpt", ".pt", ".pth", ".bin"):
        raise ModelError(
            f"{checkpoint} is a pickle, which can run code when it is read; "
            "use the model's .safetensors file."
        )
    refusal = ModelError(
        f"{checkpoint} is no whole checkpoint of a diffusion model; give its .safetensors file, "
        f"or the folder that holds {INDEX}."
    )
    try:
        tensors = load_file(checkpoint)
    except SafetensorError:
        raise refusal from None
    if checkpoint.suffix != ".safetensors" or not any(
        name.startswith(DENOISER_PREFIXES) for name in tensors
    ):
        raise refusal
    if checkpoint.with_name(INDEX).is_file():
        return str(checkpoint.parent)
    return fetch_diffusers_config(tensors)["pretrained_model_name_or_path"]


def _as_trained(scheduler: Any, checkpoint: Path) -> Any:
    """Tuned checkpoints say by two empty tensors that they predict v, and start from pure noise."""
    with safe_open(checkpoint, "pt") as file:
        names = file.keys()
    settings: dict[str, Any] = {"prediction_type": "v_prediction"} if "v_pred" in names else {}
    if "ztsnr" in names:
        settings |= {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    if not settings:
        return scheduler
    is_able = settings.keys() <= inspect.signature(type(scheduler)).parameters.keys()
    kind = type(scheduler).__name__ if is_able else "EulerDiscreteScheduler"
    return samplers.converted(scheduler, kind, **settings)


class Loader:
    """Loads one model. A latent one's text encoders wait until something needs them."""

    def __init__(
        self,
        model: str,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        offload: bool = False,
        lora: LoraChoice = None,
    ) -> None:
        self._model, self._offload, self._loras = model, offload, find_loras(lora)
        self._device = chosen_device(device)
        self._is_checkpoint = Path(model).is_file()
        if model.endswith((".safetensors", ".ckpt")) and not Path(model).exists():
            raise ModelError(f"There is no checkpoint at {model}; check the path.")
        self._configs = _configs_for(Path(model)) if self._is_checkpoint else model
        self._contents = self._read_index()
        kind = str(self._contents.get("_class_name"))
        self._is_modular = kind.endswith("ModularPipeline") and hasattr(diffusers, kind)
        if not self._is_modular:
            require_served(getattr(diffusers, kind, None), f"{model}, a {kind},")
        self._class = getattr(diffusers, kind)
        self._kind = ADAPTERS.get(kind)
        self._parts = inspect.signature(self._class).parameters
        self._dtype = chosen_dtype(dtype, self._device)
        # Networks that were trained in bfloat16, such as Z-Image's, overflow in float16.
        bears_float16 = "unet" in self._contents or FLOAT16_IS_SAFE.match(kind)
        if dtype in (None, "auto") and self._dtype == torch.float16 and not bears_float16:
            self._dtype = torch.bfloat16

    def adapter(self) -> PipelineAdapter:
        if not (self._kind and issubclass(self._kind, LatentAdapter)):
            return adapt(self.load())
        left_out = dict.fromkeys(filter(ONLY_FOR_DRAWING.match, self._parts))
        if "requires_safety_checker" in self._parts:
            left_out["requires_safety_checker"] = False
        pipe = self.load(**left_out)
        with suppress(NotInvertibleError):
            return self._kind(pipe, self)
        return adapt(self.with_text(pipe))

    def load(self, **given: Any) -> Any:
        """Load all of the pipeline but the parts that are given."""
        with _quietly():
            return self._prepared(self._read(given))

    def with_text(self, pipe: Any) -> Any:
        loaded = {name: part for name, part in pipe.components.items() if part is not None}
        with _quietly():
            whole = self._read(loaded)  # If this fails, `pipe` is still fit for reading.
            pipe.remove_all_hooks()
            if self._loras:
                pipe.unload_lora_weights()
            return self._prepared(whole)

    def _prepared(self, pipe: Any) -> Any:
        pipe.register_to_config(_name_or_path=self._model)
        if self._loras:
            apply_loras(pipe, self._loras)
        if self._is_checkpoint:
            pipe.scheduler = _as_trained(pipe.scheduler, Path(self._model))
        if isinstance(
            getattr(pipe, "vae", None), diffusers.AutoencoderKL | diffusers.AutoencoderTiny
        ):
            pipe.vae.to(memory_format=torch.channels_last)
        if self._offload and self._is_modular:
            try:
                self._manager.enable_auto_cpu_offload(self._device)
            except NotImplementedError:
                raise ModelError(
                    f"A modular pipeline cannot be offloaded on {self._device}; leave offload out."
                ) from None
            return pipe
        if self._offload:
            pipe.enable_model_cpu_offload(device=self._device)
            return pipe
        with enough_memory():
            return pipe.to(self._device, silence_dtype_warnings=True)

    def recall(self) -> Embedding | None:
        return embeddings.recall(*self._text_inputs())

    def remember(self, embedding: Embedding) -> None:
        embeddings.remember(*self._text_inputs(), embedding)

    def _text_inputs(self) -> tuple[str, list[Path]]:
        """The settings and the files that the empty prompt's embedding depends on."""
        index = self._index()
        sources = [index, *index.parent.glob("text_encoder*/*"), *index.parent.glob("tokenizer*/*")]
        sources += [lora.path for lora in self._loras]
        if self._is_checkpoint:
            sources.append(Path(self._model))
        return f"{self._dtype} {self._loras}", sources

    @property
    def _base_is_gone(self) -> bool:
        """Stable Diffusion 2 has left the Hub, though it may still be in the user's cache."""
        return self._is_checkpoint and self._configs.startswith("stabilityai/stable-diffusion-2")

    def _index(self) -> Path:
        """A model that has both indexes is loaded as a standard pipeline."""

        def find(offline: bool) -> Path:
            with suppress(EntryNotFoundError):
                return Path(hf_hub_download(self._configs, INDEX, local_files_only=offline))
            return Path(hf_hub_download(self._configs, MODULAR_INDEX, local_files_only=offline))

        if Path(self._configs).is_dir():
            standard = Path(self._configs, INDEX)
            return standard if standard.exists() else standard.with_name(MODULAR_INDEX)
        return find(True) if self._base_is_gone else _cache_first(find)

    def _read_index(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._index().read_bytes()))
        except (OSError, TypeError, ValueError, httpx.HTTPError) as error:
            if self._base_is_gone:
                raise ModelError(
                    f"{self._model} is of Stable Diffusion 2, whose settings have left the Hub; put "
                    f"that model's {INDEX}, its folders scheduler and tokenizer, and the config.json "
                    "of its folders text_encoder, unet and vae beside the checkpoint."
                ) from error
            if self._is_checkpoint:
                raise ModelError(
                    f"Cannot get the settings for {self._model} from {self._configs}; put the "
                    f"checkpoint beside its base model's {INDEX} and configuration folders."
                ) from error
            raise ModelError(
                f"Cannot find a diffusers pipeline at {self._model}; give a folder that holds "
                f"{INDEX}, or a Hub name that this machine can reach and is signed in for."
            ) from error

    def _read_modular(self, offline: bool) -> Any:
        """Blocks that a repository brings as its own code are never run."""
        self._manager = diffusers.ComponentsManager()
        pipe = diffusers.ModularPipeline.from_pretrained(
            self._model,
            trust_remote_code=False,
            components_manager=self._manager if self._offload else None,
            local_files_only=offline,
        )
        require_served(pipe, f"{self._model}, a {type(pipe).__name__},")
        pipe.load_components(
            dtype=self._dtype,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=offline,
        )
        for name in pipe.null_component_names:  # It only logs its failures.
            if pipe.get_component_spec(name).pretrained_model_name_or_path:
                raise OSError(f"its {name} did not load")
        return pipe

    def _read(self, given: dict[str, Any]) -> Any:
        # diffusers wants to be told again that a part is absent, such as SD3's T5.
        absent = (name for name in self._parts if self._contents.get(name) == [None, None])
        given = dict.fromkeys(absent) | given
        if "add_watermarker" in self._parts:
            given["add_watermarker"] = False

        def read(offline: bool) -> Any:
            options = {"dtype": self._dtype, "local_files_only": offline, **given}
            if self._is_modular:
                return self._read_modular(offline)
            if self._is_checkpoint:
                return self._class.from_single_file(self._model, config=self._configs, **options)
            return self._class.from_pretrained(self._model, use_safetensors=True, **options)

        # A modular pipeline's folder may name parts that lie on the Hub.
        is_whole = Path(self._configs).is_dir() and not self._is_modular
        try:
            return read(True) if is_whole else _cache_first(read)
        except ModelError:
            raise
        except SingleFileComponentError as error:
            raise ModelError(
                f"{self._model} lacks a VAE or a text encoder; give a checkpoint that holds them "
                "all, or the model's folder."
            ) from error
        except ImportError as error:
            raise ModelError(
                f"A part of {self._model} needs a package that is not installed; install it: "
                f"{' '.join(str(error).split())}"
            ) from error
        except httpx.TransportError as error:  # The Hub's client lets these through.
            raise ModelError(
                f"The connection broke while fetching {self._model}; run again to resume."
            ) from error
        except (OSError, KeyError, RuntimeError, ValueError, SafetensorError) as error:
            raise ModelError(
                f"Cannot load the weights of {self._model}; check that they are whole, and saved "
                "as safetensors with no variant such as .fp16 in their names."
            ) from error
