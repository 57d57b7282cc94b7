"""The YAML configuration. Each subpackage declares its own section."""

from crawler.config.loading import load_config
from crawler.config.model import Config

__all__ = ["Config", "load_config"]
