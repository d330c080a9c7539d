"""An object whose keys are not ours to know, or that is about to be written as JSON."""

from typing import Any

Json = dict[str, Any]
