"""Getting a server to boot a ramdisk."""
