"""Every setting, each also a variable: `models_dir` is `SOFTMAX_MODELS_DIR`."""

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

    api_key: SecretStr | None = None  # allows everything
    predict_key: SecretStr | None = None  # allows predictions only
    allow_anonymous: bool = False
    allowed_hosts: str = ""  # with no key: more names for this server, separated by commas

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("models_dir")
    @classmethod
    def _is_folder_or_bucket(cls, location: str) -> str:
        if "://" in location and not location.startswith("s3://"):
            raise ValueError("models are kept in a folder or at s3://bucket/prefix")
        if "://" in location and find_spec("obstore") is None:
            raise ValueError("to keep models on S3, install the extra `s3`")
        return location
