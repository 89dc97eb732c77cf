"""Make a model; its window, price, errors and retries."""

from .errors import ModelError, Overflow
from .model import Model, make_model
from .options import ModelSetting, ModelSpec, Price
from .replies import was_cut_off
from .shaping import Send

__all__ = [
    "Model",
    "ModelError",
    "ModelSetting",
    "ModelSpec",
    "Overflow",
    "Price",
    "Send",
    "make_model",
    "was_cut_off",
]
