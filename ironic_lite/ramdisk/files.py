"""A kernel and its ramdisk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class RamdiskFiles:
    kernel: Path
    initramfs: Path

    @classmethod
    def in_directory(cls, directory: Path, architecture: str) -> Self:
        return cls(directory / f"agent-{architecture}.kernel", directory / f"agent-{architecture}.initramfs")
