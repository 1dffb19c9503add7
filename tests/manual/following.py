"""Follows the named pages, or all, and prints what went wrong. `__main__.py` starts it, inside the namespaces."""

import sys
import traceback
from contextlib import closing
from pathlib import Path

from tests.manual import elsewhere, guides, scenarios
from tests.manual.host import Host
from tests.manual.pages import Page, all_pages
from tests.manual.reader import Reader

SCENARIOS = scenarios.BY_PAGE | guides.BY_PAGE


def _describe(error):
    """The error, and the line of the scenario at which it came."""
    frames = traceback.extract_tb(error.__traceback__)
    shown = [frame for frame in frames if frame.filename in (guides.__file__, scenarios.__file__)]
    return "".join(traceback.format_list(shown) + traceback.format_exception_only(error))


def _follow(host, page):
    """Whether the page works."""
    with Reader(host, page) as reader:
        try:
            if not all(elsewhere.listed(page, command) for command in page.commands):
                SCENARIOS.get(page.name, scenarios.with_web1)(reader)
            reader.follow()
            assert "Traceback" not in reader.service_terminal.screens, "The service has logged a traceback."
        except Exception as error:
            log = "\n".join(reader.service_terminal.screens.splitlines()[-8:])
            print(f"FAILED {page.name}\n{_describe(error)}The end of the service's log:\n{log}\n", flush=True)
            return False
    print(f"ok {page.name}", flush=True)
    return True


def main(directory, *names):
    pages = [Page(name) for name in names] or [page for page in all_pages() if page.commands]
    with closing(Host(Path(directory))) as host:
        failed = [page.name for page in pages if not _follow(host, page)]
    return f"These pages do not work: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
