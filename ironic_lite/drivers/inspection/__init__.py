"""Inspection hooks: plain functions that turn a server's inventory into facts about its node and ports."""
