"""Settings, read from `FAIRDIAG_` environment variables."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class SetupError(Exception):
    """fairdiag cannot start as it is set up. The message gives the remedy."""


class Settings(BaseSettings):
    """With nothing set, the store and the queue are SQLite files under `home`."""

    model_config = SettingsConfigDict(env_prefix="FAIRDIAG_", env_ignore_empty=True, hide_input_in_errors=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".fairdiag")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    admin_key: SecretStr | None = Field(default=None, min_length=16)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    max_upload_bytes: int = Field(default=2**30, gt=0, lt=2**31)
    loaded_versions: int = Field(default=16, gt=0)
    log_format: Literal["auto", "json", "text"] = "auto"
    lease_seconds: float = Field(default=20, gt=0)
    keep_alive_seconds: int = Field(default=125, gt=0)
    stall_seconds: int = Field(default=30, gt=0)
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*/?$")

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("root_path")
    @classmethod
    def _without_last_slash(cls, path: str) -> str:
        return path.removesuffix("/")

    def file(self, name: str) -> Path:
        """A path under `home`, which is made, for its owner alone, if it is not there."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.home / name
