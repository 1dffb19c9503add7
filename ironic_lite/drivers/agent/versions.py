"""Which agents can do what."""

from packaging.version import InvalidVersion, Version

from ironic_lite.drivers.task import Task

_OLDEST = Version("0")

# feature: the first release of ironic-python-agent that has it
FEATURES = {
    "deploy steps": Version("6.1.0"),
    "write_image as a deploy step": Version("6.2.0"),
    "service steps": Version("9.7.0"),
}


def parse(reported: str | None) -> Version:
    """An agent that reports no version, or one that cannot be read, counts as the oldest."""
    try:
        return Version(reported or "")
    except InvalidVersion:
        return _OLDEST


def has(reported: str | None, feature: str) -> bool:
    return parse(reported) >= FEATURES[feature]


def offers(task: Task, feature: str, *, otherwise: str) -> bool:
    """Whether the running agent has `feature`. If not, the node's history says what happens instead, once a boot."""
    reported = task.node.agent.version
    if has(reported, feature):
        return True
    node = task.node

    def note_lack() -> None:
        node.agent.missing_features.append(feature)
        lack = f"The agent (version {reported or 'unknown'}) lacks {feature}, which came in {FEATURES[feature]}"
        node.note("agent", f"{lack}: {otherwise}.", "WARNING")

    if feature not in node.agent.missing_features:
        task.transaction(note_lack)
    return False
