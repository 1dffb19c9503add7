---
default_branch: main
encoding: utf8
