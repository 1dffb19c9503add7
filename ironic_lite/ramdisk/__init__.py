"""Getting the ramdisk in which the agent runs."""
