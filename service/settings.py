"""Every setting, each also a variable: `models_dir` is `SOFTMAX_MODELS_DIR`."""

import re
from importlib.util import find_spec
from typing import Literal

from pydantic import PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.limits import MIB, Limits


class Settings(BaseSettings, Limits):
    # Compose turns an unset variable into an empty one, and an empty key must not open the door.
    model_config = SettingsConfigDict(
        env_prefix="SOFTMAX_", env_ignore_empty=True, hide_input_in_errors=True
    )

    models_dir: str = "models"  # a folder, or s3://bucket/prefix
    model_cache_bytes: PositiveInt = 1024 * MIB  # per worker
    refresh_seconds: PositiveFloat = 1.0  # how often a loaded model's log is read again
    embedder: str = ""  # for text columns: a Hugging Face name, or a folder

    api_key: SecretStr | None = None  # allows everything
    predict_key: SecretStr | None = None  # allows predictions only
    allow_anonymous: bool = False
    allowed_hosts: str = ""  # with no key: more names for this server, separated by commas
    cors_origins: str = ""  # sites whose pages may call it, separated by commas
    root_path: str = ""  # the path under which a proxy shows it

    max_waiting_bytes: PositiveInt = 256 * MIB  # of bodies and unread replies, per worker
    stall_seconds: PositiveFloat = 60.0  # how long a caller may make no progress

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def origins(self) -> list[str]:
        return self.cors_origins.split()

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_write_them(cls, given: str) -> str:
        origins = [origin.rstrip("/") for origin in given.lower().replace(",", " ").split()]
        if not all(re.fullmatch(r"[a-z-]+://[\w.:\[\]-]+", each, re.ASCII) for each in origins):
            raise ValueError("name each site with no path and no *, as https://app.example.com")
        return " ".join(re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", o) for o in origins)

    @field_validator("root_path")
    @classmethod
    def _is_a_plain_path(cls, given: str) -> str:
        path = f"/{given.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w.~-]+)*", path, re.ASCII):
            raise ValueError("give a path of letters, digits and -._~, as /ml/softmax")
        return path

    @field_validator("embedder")
    @classmethod
    def _can_be_run(cls, given: str) -> str:
        if given and not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
            raise ValueError("to embed text, install the extra `embed`")
        return given

    @field_validator("models_dir")
    @classmethod
    def _is_folder_or_bucket(cls, location: str) -> str:
        if "://" in location and not location.startswith("s3://"):
            raise ValueError("models are kept in a folder or at s3://bucket/prefix")
        if "://" in location and find_spec("obstore") is None:
            raise ValueError("to keep models on S3, install the extra `s3`")
        return location
