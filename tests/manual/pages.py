"""Finding the shell commands in the manual's pages."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
SCRIPT_LANGUAGES = ("sh", "bash", "shell", "console")
# A block that has no language, or `text`, is searched too, so that no command can hide in one.
PROGRAMS = ("ironic-lite ", "openstack ", "curl ", "sudo ")


@dataclass
class Command:
    text: str
    # The lines that the page shows below it.
    shown: str = ""


class Page:
    def __init__(self, name, text=None):
        self.name = name
        self.text = (CHECKOUT / name).read_text() if text is None else text
        self.blocks = [token for token in MarkdownIt().parse(self.text) if token.type in ("fence", "code_block")]
        self.commands = [command for block in self.blocks for command in _commands(block.info.strip(), block.content)]

    def block(self, language, containing=""):
        """The text of the first such block, for a file that the page tells its reader to write."""
        return next(b.content for b in self.blocks if b.info == language and containing in b.content)


def all_pages():
    paths = [CHECKOUT / "README.md", *sorted((CHECKOUT / "doc").rglob("*.md"))]
    return [Page(str(path.relative_to(CHECKOUT))) for path in paths if "_build" not in path.parts]


def _is_whole(text):
    try:
        shlex.split(text, comments=True)
    except ValueError:
        return False
    return not text.endswith(("\\", "|", "&&"))


def _commands(language, content):
    lines = content.splitlines()
    has_prompts = any(line.startswith("$ ") for line in lines)
    is_script = language in SCRIPT_LANGUAGES or (language in ("", "text") and content.startswith(PROGRAMS))
    if not (has_prompts or is_script):
        return []
    found = []
    for line in lines:
        if found and not _is_whole(found[-1].text):
            found[-1].text += f"\n{line}"
        elif has_prompts and not line.startswith("$ "):
            if found:
                found[-1].shown += f"{line}\n"
        elif line.strip() and not line.startswith("#"):
            found.append(Command(line.removeprefix("$ ")))
    return found
