---
prelude: >
  This is the first release. It needs Linux and Python 3.11 or later. Install
  it with ``pip install .`` from its source; the extras ``cli``, ``mysql`` and
  ``postgresql`` add the stock CLI and the database drivers.
upgrade:
  - |
    ironic-lite cannot open upstream Ironic's database. Give it a new one, and
    copy the fleet with ``ironic-lite import --from-ironic URL``. BMC passwords
    are not copied, and Ironic's conductors must be stopped before you use the
    nodes. ``doc/importing.md`` has the steps.
