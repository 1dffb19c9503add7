---
upgrade:
  - |
    ``DELETE /v1/inspection_rules`` now removes the rules one after another. If it fails, some may already be gone.
    Send it again to remove the rest.
fixes:
  - |
    A change to a record with a large JSON field, or to an inspection rule that is slow to check, no longer holds up
    other writes while it is checked and its notifications are masked.
