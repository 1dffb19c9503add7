"""The one guard that decides what a node may be asked.

`admit` is a plain function of the node's situation and the request. Whoever accepts a request calls it on the locked
row, inside the transaction that stores the request. Whoever only wants to know, such as `explain`, calls it too.
"""

from ironic_lite.guard import requests
from ironic_lite.guard.rules import Refusal, admit, require, verbs_barred_by
from ironic_lite.guard.situation import Situation

__all__ = ["Refusal", "Situation", "admit", "requests", "require", "verbs_barred_by"]
